"""Speed and accuracy of feature selection and predictors, beside their peers.

python benchmarks/selection.py [speed noise predictors]
"""

import numpy as np
from sklearn import datasets
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_selection import RFE, SequentialFeatureSelector
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, LogisticRegressionCV, RidgeCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sluicegate.core.predict import Predictor
from sluicegate.core.selection import FeatureSelector
from sluicegate.storage import read_table
from timing import DATA, best_of, ratio_line, run_parts


def planted(rows, width, real, classes=False, seed=0):
    """Standardised columns, correlated with their neighbours, of which `real` matter."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width))
    X[:, 1:] += 0.4 * X[:, :-1]
    X /= X.std(axis=0)
    signal = X[:, rng.choice(width, real, replace=False)] @ (rng.uniform(0.3, 1, real) * rng.choice([-1, 1], real))
    return X, (signal + rng.logistic(size=rows) > 0).astype(int) if classes else signal + rng.normal(size=rows)


def race(title, selector, name, peer, X, y, target, repeats=1):
    ours, fitted = best_of(lambda: selector.fit(X, y), 4)
    theirs, found = best_of(lambda: peer.fit(X, y), repeats)
    same = (fitted.get_support() == (found.get_support() if name != "abess" else found.coef_ != 0)).all()
    ratio_line(f"{title} ({'the same' if same else 'other'} columns)", ours, {name: theirs}, target)


def speed():
    import abess

    X, y = planted(10_000, 100, 10)
    ours = FeatureSelector("forward", n_features=10, criterion="cv")
    peer = SequentialFeatureSelector(LinearRegression(), n_features_to_select=10)
    race("Linear forward, 10 of 10,000 x 100", ours, "scikit-learn", peer, X, y, "500x")
    race(
        "Linear RFE",
        FeatureSelector("rfe", n_features=10),
        "scikit-learn",
        RFE(LinearRegression(), n_features_to_select=10),
        X,
        y,
        "100x",
        2,
    )
    # At 100 columns the peer's backward search takes most of an hour.
    small = planted(10_000, 30, 10)
    race(
        "Linear backward, 10 of 10,000 x 30",
        ours.set_params(method="backward"),
        "scikit-learn",
        peer.set_params(direction="backward"),
        *small,
        "500x",
    )
    X, y = planted(10_000, 100, 10, classes=True)
    race(
        "Logistic RFE",
        FeatureSelector("rfe", n_features=10),
        "scikit-learn",
        RFE(LogisticRegression(), n_features_to_select=10),
        X,
        y,
        "10x",
        2,
    )
    for classes, peer, target in ((False, abess.LinearRegression, "3x"), (True, abess.LogisticRegression, "2x")):
        X, y = planted(100_000, 500, 20, classes)
        title = f"{'Logistic' if classes else 'Linear'} forward by EBIC, 20 of 100,000 x 500"
        race(title, FeatureSelector("forward"), "abess", peer(support_size=range(31), thread=0), X, y, target)
    X, y = planted(1000, 40, 10)
    seconds, found = best_of(lambda: FeatureSelector("best_subset", criterion="cv").fit(X, y))
    print(f"Exact best subset of every size, 1,000 x 40: {seconds:.3f} s (target under 1 s)", *found.notes_)


def noise(*, runs=200):
    for method in ("forward", "auto"):
        draws = (np.random.default_rng(seed).normal(size=(1000, 101)) for seed in range(runs))
        share = np.mean([FeatureSelector(method).fit(table[:, 1:], table[:, 0]).get_support().any() for table in draws])
        print(f"Pure noise, 1,000 x 100, {method}: {share:.1%} of {runs} runs select anything (target at most 5%)")


def real_tables():
    for file, target, task, left_out in (
        ("tables/telco_churn.csv", "Churn", "classification", ["customerID"]),
        ("tables/wine_red.csv", "quality", "regression", []),
        ("tables/air_quality.csv", "CO(GT)", "regression", ["Date"]),
        ("tables/skab_valve1_0.csv", "anomaly", "classification", ["datetime", "changepoint"]),
        ("selection/hitters.csv", "Salary", "regression", []),
        ("selection/credit.csv", "Balance", "regression", []),
        ("selection/madelon_valid.csv.gz", "y", "classification", []),
    ):
        table = read_table(DATA / file).replace(-200, np.nan).dropna(subset=target).drop_duplicates()
        yield file, table.drop(columns=[target, *left_out]), table[target], task
    for load in (datasets.load_breast_cancer, datasets.load_digits, datasets.load_wine, datasets.load_diabetes):
        yield (
            load.__name__,
            *load(return_X_y=True, as_frame=True),
            "regression" if load is datasets.load_diabetes else "classification",
        )


def competitors(task):
    classes, text = task == "classification", make_column_selector(dtype_exclude="number")
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    dummies = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return {
        "sluicegate": make_pipeline(FeatureSelector(task=task), Predictor(task=task)),
        "boosted trees": make_pipeline(
            make_column_transformer((codes, text), remainder="passthrough"),
            (HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor)(random_state=0),
        ),
        "linear": make_pipeline(
            make_column_transformer((dummies, text), remainder=numbers),
            LogisticRegressionCV(scoring="neg_log_loss", max_iter=300) if classes else RidgeCV(np.logspace(-3, 4, 15)),
        ),
    }


def predictors():
    """Selection and the default predictor, in three folds. `z` is our lead in standard errors, paired by row."""
    for name, X, y, task in real_tables():
        losses = {}
        for train, test in KFold(3, shuffle=True, random_state=0).split(X):
            for label, model in competitors(task).items():
                model.fit(X.iloc[train], y.iloc[train])
                if task == "regression":
                    loss = (model.predict(X.iloc[test]) - y.iloc[test].to_numpy()) ** 2
                else:
                    probabilities = model.predict_proba(X.iloc[test])[
                        y.iloc[test].to_numpy()[:, None] == model.classes_
                    ]
                    loss = -np.log(np.maximum(probabilities, 1e-7))
                losses[label] = np.append(losses.get(label, []), loss)
        ours, power = losses.pop("sluicegate"), 0.5 if task == "regression" else 1
        peers = (
            f"{label} {loss.mean() ** power:.4g} (z "
            f"{np.mean(loss - ours) / np.std(loss - ours) * len(ours) ** 0.5:+.1f})"
            for label, loss in losses.items()
        )
        print(
            f"{name}, {'RMSE' if power < 1 else 'log loss'}: {ours.mean() ** power:.4g}; {'; '.join(peers)}", flush=True
        )


if __name__ == "__main__":
    run_parts(speed, noise, predictors)
