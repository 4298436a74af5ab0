"""Whether a model underfits or overfits, from learning and validation curves, and what each remedy is worth."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..errors import figure
from ..numeric.sampling import sample_rows
from ..numeric.shared_settings import no_warnings
from ..splitting import validation_folds
from ..tables.encoding import Encoder
from . import boosted_trees, linear, polynomial
from .blending import calibration
from .method import Learner, PredictionModel, TrainingSet, TunedModel, row_losses

STUDIED_ROWS, MIN_ROWS = 4000, 20
# Limits on the model with fewer features.
ROWS_PER_FEATURE, MAX_FEWER_FEATURES = 20, 30
# For each setting: its name in words, and the factors that make the model simpler and richer.
SETTING_STEPS = {
    "penalty": ("lambda", (1000, 30), (1 / 30, 1 / 1000)),
    "C": ("C", (1 / 100, 1 / 10), (10, 100)),
    "sigma": ("sigma", (4, 2), (1 / 2, 1 / 4)),
    "leaves": ("number of leaves", (1 / 4,), (3,)),
}
LEAST_GAIN, MAX_EXCESS_LOSS = 0.02, 0.2


@dataclass(frozen=True)
class Curve:
    """A learning or validation curve: the training and held-out loss as the quantity `label` takes each of `values`."""

    label: str
    values: list[float]
    training: list[float]
    validation: list[float]
    chosen: float | None = None


@dataclass(frozen=True)
class Remedy:
    """A change to the model or its data, with its measured effect."""

    action: str
    # "overfits" or "underfits".
    treats: str
    # The share by which it lowers the validation loss, and whether that is beyond noise.
    gain: float
    helps: bool


@dataclass(frozen=True)
class Diagnosis:
    """A bias-variance diagnosis.

    `finding` is "overfits", "underfits" or "fits well". Curves and remedies were measured on `rows` rows.
    """

    finding: str
    sentence: str
    loss_name: str
    rows: int
    learning: Curve
    curves: list[Curve]
    remedies: list[Remedy]


def _losses(dataset: TrainingSet, learn: Learner, share: float = 1.0) -> tuple[float, np.ndarray]:
    """The mean training loss, and the loss of each held-out row."""
    parts = [dataset.rows(train).sample(max(5, int(share * len(train)))) for train, _ in dataset.splits]
    models = [learn(part) for part in parts]
    held_out, fitted = dataset.held_out(models), [model.estimate(part.matrix) for model, part in zip(models, parts)]
    if dataset.n_classes and getattr(learn, "keywords", {}).get("C"):  # a margin is no probability
        adjust = calibration(PredictionModel(), dataset, held_out).adjust
        held_out, fitted = adjust(held_out), [adjust(each) for each in fitted]
    training = np.mean([row_losses(part.target, each).mean() for part, each in zip(parts, fitted)])
    return float(training), row_losses(dataset.target[dataset.validated], held_out)


def _on_best_half(learn: Learner, dataset: TrainingSet) -> PredictionModel:
    """Fit on the half of the features that enter least-angle regression first, chosen within these training rows."""
    from sklearn.linear_model import lars_path

    dense, target = linear.dense_for(dataset), dataset.target
    target = (target == np.bincount(target.astype(int)).argmax()) * 1.0 if dataset.n_classes else target
    count = min(-(-len(np.unique(dense.source)) // 2), max(1, len(target) // ROWS_PER_FEATURE), MAX_FEWER_FEATURES)
    with no_warnings:  # it warns of each collinear column that it skips
        entered = (
            lars_path(dense.transform(dataset.matrix), target - target.mean(), max_iter=4 * count)[1] if count else []
        )
    columns = np.sort(list(dict.fromkeys(dense.source[list(entered)].tolist()))[:count]).astype(int)
    encoder = Encoder(tuple(dataset.encoder.features[column] for column in columns))
    return _ColumnSubsetModel(columns, learn(replace(dataset, encoder=encoder, matrix=dataset.matrix[:, columns])))


@dataclass(frozen=True, eq=False)
class _ColumnSubsetModel(PredictionModel):
    columns: np.ndarray
    model: PredictionModel

    def estimate(self, matrix: np.ndarray) -> np.ndarray:
        return self.model.estimate(matrix[:, self.columns])


def _diagnosis_sample(dataset: TrainingSet, is_quick: bool) -> TrainingSet:
    """A sample with one of three folds held out; or each in turn, if it is small or the method is quick."""
    sample = dataset.sample(STUDIED_ROWS)
    folds = validation_folds(sample.target, sample.n_classes, sample.seed, sample.units, n_folds=3)
    return replace(sample, folds=folds if is_quick or len(folds) < 1000 else np.where(folds == 0, 0, -1))


def diagnose(dataset: TrainingSet, trained: TunedModel, wider: TrainingSet | None = None) -> Diagnosis | None:
    """Diagnose a tuned model, or return None if there are too few rows.

    `wider` is the training set's sample of STUDIED_ROWS, with the columns that selection dropped.
    """
    if len(dataset.target) < MIN_ROWS:
        return None
    sample_set, settings = _diagnosis_sample(dataset, trained.name in ("linear", "logistic")), trained.settings
    shown = (lambda loss: float(loss)) if dataset.n_classes else (lambda loss: float(np.sqrt(loss)))
    learn = partial(trained.learn, **settings)
    base = _losses(sample_set, learn)

    def curve(label: str, points: dict[Any, tuple[float, np.ndarray]], chosen: float | None = None) -> Curve:
        values = sorted(points)
        sides = [shown(points[v][0]) for v in values], [shown(points[v][1].mean()) for v in values]
        return Curve(label, values, *sides, chosen)

    def remedy(action: str, treats: str, after: np.ndarray, before: np.ndarray = base[1]) -> Remedy:
        gain = 1 - shown(after.mean()) / max(shown(before.mean()), 1e-300)
        clear = np.mean(before - after) > 2 * np.std(before - after) / np.sqrt(len(after))
        return Remedy(action, treats, gain, bool(clear and gain > LEAST_GAIN))

    size = len(sample_set.splits[0][0])
    growth = {round(share * size): _losses(sample_set, learn, share) for share in (0.125, 0.25, 0.5)} | {size: base}
    remedies = [
        remedy("more rows (measured from half of them to all)", "overfits", base[1], growth[round(size / 2)][1])
    ]
    curves = []
    for name in settings.keys() & SETTING_STEPS.keys():
        (word, simpler, richer), value = SETTING_STEPS[name], settings[name]
        # A penalty of next to nothing is far from where it starts to have an effect.
        values = {f: max(value, 0.1 if name == "penalty" and f > 1 else 0) * f for f in (*simpler, *richer)}
        points = {values[f]: _losses(sample_set, partial(learn, **{name: values[f]})) for f in values}
        curves.append(curve(word, points | {value: base}, value))
        for factors, treats in ((simpler, "overfits"), (richer, "underfits")):
            best = min((values[factor] for factor in factors), key=lambda each: points[each][1].mean())
            action = f"a {'larger' if best > value else 'smaller'} {word} ({name}={best:.3g})"
            remedies.append(remedy(action, treats, points[best][1]))
    if dataset.matrix.shape[1] > 1:
        remedies.append(remedy("fewer features", "overfits", _losses(sample_set, partial(_on_best_half, learn))[1]))
    if wider is not None:
        remedies.append(
            remedy(
                "more features (selection none)", "underfits", _losses(replace(wider, folds=sample_set.folds), learn)[1]
            )
        )
    if "boosted_trees" not in trained.name and dataset.matrix.shape[1]:
        degree = min(settings.get("degree", 1) + 1, polynomial.MAX_DEGREE)
        richer = {
            f"polynomial features (degree={degree:g})": partial(
                polynomial.learn, degree=degree, penalty=settings.get("penalty", 1.0) ** 0.5
            ),
            "the method boosted_trees": partial(
                boosted_trees.learn_with_own_validation, leaves=12, rate=0.2, exponential=False
            ),
        }
        remedies += [remedy(action, "underfits", _losses(sample_set, other)[1]) for action, other in richer.items()]
    if len(sample_set.target) < len(dataset.target):  # the real model, which a sample can only hint at
        learned = dataset.splits[0][0]
        seen = dataset.rows(learned[sample_rows(len(learned), 5 * STUDIED_ROWS, dataset.seed)])
        training = float(row_losses(seen.target, trained.model.estimate(seen.matrix)).mean())
        growth[len(learned)] = training, row_losses(dataset.target[dataset.validated], trained.held_out)
    learning = curve("training rows", growth)
    finding, advice = _finding(learning, remedies, shown(dataset.baseline_loss))
    losses = (
        f"{dataset.loss_name} {figure(learning.training[-1])} on the rows that a fit learned from, and "
        f"{figure(learning.validation[-1])} on {len(growth[max(growth)][1]):,} training rows that were held out from it"
    )
    curves.sort(key=lambda each: each.label)
    return Diagnosis(
        finding,
        f"The model {finding}: {losses}.{advice}",
        dataset.loss_name,
        len(sample_set.target),
        learning,
        curves,
        remedies,
    )


def _finding(learning: Curve, remedies: list[Remedy], baseline: float) -> tuple[str, str]:
    """Whether the model overfits, underfits or fits well, and a sentence of advice."""
    training, validation = learning.training[-1], learning.validation[-1]
    # How far the validation loss exceeds the training loss, as a share of the former.
    excess_loss = (validation - training) / max(validation, 0.05 * baseline, 1e-300)
    # What cures a sample's overfitting is no cure for a model that has none.
    useful = [each for each in remedies[1:] if each.helps and (each.treats == "underfits" or excess_loss > LEAST_GAIN)]
    useful = (
        [each for each in useful if each.treats == "overfits"] or useful if excess_loss > MAX_EXCESS_LOSS else useful
    )
    if useful and validation > 0.01 * baseline:
        best = max(useful, key=lambda each: each.gain)
        return best.treats, f" Try {best.action}, which lowered the validation loss by {best.gain:.0%}."
    if excess_loss > MAX_EXCESS_LOSS and (remedies[0].helps or validation > baseline):
        return "overfits", " No other setting helped; more rows would."
    if validation > 0.98 * baseline:
        return "underfits", " It does no better than guessing, and needs columns that say more about the target."
    return "fits well", ""
