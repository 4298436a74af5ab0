"""How often promotion is wrong, beside "promote if the number is higher".

python benchmarks/promotion.py [retrainings decline]

Each candidate learns from training rows whose labels are partly shuffled, and is judged by the real rules on 1,000 or
more test rows. The truth is its loss on 200,000 fresh rows.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
from sluicegate.core.config.pipelines import PredictorConfig
from sluicegate.core.pipelines.evaluation import evaluate_candidate
from sluicegate.core.pipelines.recipes.base import RunContext
from sluicegate.core.pipelines.recipes.predictor import PredictorRecipe
from sluicegate.core.pipelines.stored_version import Claims, StoredVersion
from sluicegate.core.predict.method import row_losses
from sluicegate.core.splitting import TEST
from timing import run_parts

CONFIG = PredictorConfig(source="simulated", target="y", method="linear", selection="none", outliers="none")


def simulate(rows, classes, rng):
    X = rng.normal(size=(rows, 8))
    signal = X @ np.linspace(1, 0.1, 8)
    return (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(y=(signal + rng.logistic(size=rows) > 0) * 1.0 if classes else signal + rng.normal(size=rows))
    )


def retrain(table, label_noise, live, anchor, rng):
    """Fit and evaluate a candidate. Returns the evaluation, and the candidate as a stored version.

    `label_noise` is the share of training labels that are shuffled.
    """
    recipe = PredictorRecipe.for_batch(CONFIG, table, RunContext())
    parts, labels = recipe.split(table), table["y"].to_numpy(copy=True)
    rows = np.flatnonzero((parts.part != TEST) & (rng.random(len(table)) < label_noise))
    labels[rows] = rng.permutation(labels[rows])
    parts = replace(parts, frame=table.assign(y=labels), target=labels)
    fitted = recipe.fit(parts, recipe.select(parts))
    return evaluate_candidate(recipe, parts, fitted, live, anchor, ""), StoredVersion(
        fitted.tested, fitted.final, fitted.learned, Claims(rng.integers(1 << 30))
    )


def true_loss(stored_version, fresh):
    estimates = stored_version.model.estimate(fresh)
    return row_losses(fresh["y"].to_numpy(), estimates).mean() ** (0.5 if estimates.shape[1] == 1 else 1)


def retrainings(*, count=200):
    rng, tally = np.random.default_rng(0), defaultdict(list)
    fresh = [simulate(200_000, classes, rng) for classes in (0, 1)]
    for trial in range(count):
        table = simulate(int(rng.choice([6000, 20_000])), classes := trial % 2, rng)
        _, live = retrain(table[: len(table) * 9 // 10], rng.choice([0, 0.1]), None, None, rng)
        evaluation, candidate = retrain(table, rng.choice([0, 0, 0.1, 0.2, 0.35, 0.6]), live, live, rng)
        lead, before = evaluation.versions[0].comparisons[0], true_loss(live, fresh[classes])
        lost = true_loss(candidate, fresh[classes]) - before
        kind = (
            "as good or better"
            if lost <= 0
            else "clearly worse"
            if lost > max(0.02 * before, 5 * lead.standard_error)
            else "in between"
        )
        tally[kind].append((evaluation.verdict.promoted, lead.gain > 0))
    for kind, outcomes in sorted(tally.items()):
        ours, naive = np.mean(outcomes, axis=0)
        print(f"{kind}, {len(outcomes)} of {count}: {ours:.1%} promoted; if the number is higher, {naive:.1%}")


def decline(*, steps=60):
    """Measure how far the live model degrades when each candidate is a little worse than the last."""
    rng = np.random.default_rng(1)
    fresh, table = simulate(200_000, 0, rng), simulate(10_000, 0, rng)
    first = retrain(table, 0, None, None, rng)[1]
    live = {"ours": first, "with no anchor": first, "if the number is higher": first}
    for step in range(1, steps + 1):
        table, seed = simulate(10_000, 0, rng), rng.integers(1 << 30)
        for rule in live:
            evaluation, candidate = retrain(
                table, 0.005 * step, live[rule], first if rule == "ours" else None, np.random.default_rng(seed)
            )
            wins = evaluation.versions[0].comparisons[0].gain > 0 if "higher" in rule else evaluation.verdict.promoted
            live[rule] = candidate if wins else live[rule]
    losses = (f"{rule} {true_loss(model, fresh) / true_loss(first, fresh) - 1:+.1%}" for rule, model in live.items())
    print(f"The live model's error after {steps} small steps down: {', '.join(losses)}")


if __name__ == "__main__":
    run_parts(retrainings, decline)
