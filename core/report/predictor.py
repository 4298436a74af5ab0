"""Report sections for a predictor: its diagnosis, and its errors on the test rows."""

from dataclasses import replace

import numpy as np

from ..errors import private
from ..metrics.thresholds import sweep
from ..numeric.sampling import sample_rows
from ..pipelines.recipes.predictor import PredictorRecipe, TargetSplit
from ..predict.diagnosis import Curve, Diagnosis
from ..predict.model import FittedPredictor
from ..splitting import TEST
from .blocks import DataTable, Picture, Section
from .outliers import removed_rows_sections
from .plots import BLUE, GREY, INK, MAX_POINTS, RED, logarithmic, new_axes, picture
from .retraining import RetrainingEvidence
from .selection import selection_section
from .thresholds import threshold_table

MAX_CLASSES, MAX_ROWS = 15, 50_000


def predictor_sections(evidence: RetrainingEvidence[PredictorRecipe, TargetSplit]) -> list[Section]:
    parts, sections = evidence.parts, [diagnosis_section(evidence.diagnosis)] if evidence.diagnosis else []
    if (estimates := evidence.evaluation.assessment.estimates) is not None:
        errors = error_section(evidence.fitted.tested, parts.target[parts.part == TEST], estimates)
        points = evidence.evaluation.assessment.thresholds
        sections.append(replace(errors, tables=[*errors.tables, *[threshold_table(points)] * bool(points)]))
    return [*sections, selection_section(evidence.selection), *removed_rows_sections(parts)]


def diagnosis_section(diagnosis: Diagnosis) -> Section:
    pictures = [_curve(diagnosis.learning, diagnosis.loss_name, "Learning curve", key=True)]
    pictures += [
        _curve(curve, diagnosis.loss_name, f"Validation curve over {curve.label}") for curve in diagnosis.curves
    ]
    remedies = sorted(diagnosis.remedies, key=lambda remedy: (remedy.treats != diagnosis.finding, -remedy.gain))
    rows = [
        (r.action, r.treats.replace("fits", "fitting"), f"{-r.gain:+.1%}", "yes" if r.helps else "no") for r in remedies
    ]
    header = ["Remedy", "For", f"Change in {diagnosis.loss_name}", "Helps beyond noise"]
    caption = f"Remedies, each tried with the leading method on {diagnosis.rows:,} training rows"
    return Section("Diagnosis", [diagnosis.sentence], pictures, [DataTable(header, rows, caption)])


def _curve(curve: Curve, loss: str, caption: str, key: bool = False) -> Picture:
    axes = new_axes(curve.label, loss)
    axes.plot(curve.values, curve.validation, "o-", color=BLUE, markersize=4, label="held out")
    axes.plot(curve.values, curve.training, "s--", color=RED, markersize=3.5, label="training")
    if curve.chosen:
        axes.axvline(curve.chosen, color=GREY, linestyle=":", label="chosen")
    if max(curve.values) > 20 * min(curve.values) > 0:
        logarithmic(axes)
    return picture(axes, caption, key)


def error_section(model: FittedPredictor, truth: np.ndarray, estimates: np.ndarray) -> Section:
    """Residual plots, or for classes a confusion matrix, with threshold and calibration plots if there are two."""
    if not model.classes:
        return Section("Errors on the test rows", (), _errors(truth, estimates[:, 0]))
    count, truth = len(model.classes), truth.astype(int)
    matrix = np.bincount(truth * count + model.choose(estimates), minlength=count**2).reshape(count, count)
    shown = np.sort(np.argsort(-matrix.sum(axis=1), kind="stable")[:MAX_CLASSES]).tolist()
    rows = [[model.classes[row], *(f"{matrix[row, column]:,}" for column in shown)] for row in shown]
    grid = DataTable(
        ["True class", *(f"predicted {model.classes[column]}" for column in shown)], rows, "Confusion matrix"
    )
    pictures = _threshold_plots(model, truth == model.positive, estimates[:, model.positive]) if count == 2 else []
    return Section("Errors on the test rows", (), pictures, [grid])


def _errors(truth: np.ndarray, predicted: np.ndarray) -> list[Picture]:
    rows = sample_rows(len(truth), MAX_POINTS)
    scatter = new_axes("predicted", "true")
    spread = new_axes("predicted less true", "rows")
    scatter.plot(predicted[rows], truth[rows], ".", color=BLUE, markersize=3, alpha=0.5)
    scatter.axline((truth[0], truth[0]), slope=1, color=INK, linestyle="--", linewidth=0.8)
    spread.stairs(*np.histogram(predicted - truth, min(40, len(truth) // 4 + 3)), fill=True, color=BLUE)
    return [picture(scatter, "True values against predictions"), picture(spread, "The errors", key=True)]


def _threshold_plots(model: FittedPredictor, truth: np.ndarray, probabilities: np.ndarray) -> list[Picture]:
    rows = sample_rows(len(truth), MAX_ROWS)
    curve, trade_off = sweep(truth[rows], probabilities[rows]), new_axes("threshold on the probability")
    trade_off.plot(curve.thresholds, curve.precision, color=BLUE, label="precision")
    trade_off.plot(curve.thresholds, curve.recall, "--", color=RED, label="recall")
    trade_off.axvline(model.threshold, color=GREY, linestyle=":", label=f"set at {model.threshold:.2f}")
    tenths = np.array_split(np.argsort(probabilities), int(np.clip(len(truth) // 30, 2, 10)))
    calibration = new_axes("predicted probability", "observed share")
    calibration.plot([0, 1], [0, 1], "--", color=INK, linewidth=0.8)
    calibration.plot(
        *([side[part].mean() for part in tenths] for side in (probabilities, truth)), "o-", color=BLUE, markersize=4
    )
    name = model.classes[model.positive]
    return [
        picture(trade_off, f"Precision against recall for {private(name)}", key=True),
        picture(calibration, "Calibration"),
    ]
