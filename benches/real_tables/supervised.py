"""Regressors and classifiers, with default settings, and their metrics.

projpursuit gets each table as it is. Each peer gets the encoding that its documentation asks for.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import projpursuit as pp
from benches.harness import FloatArray, compute_rmse
from benches.real_tables.datasets import Dataset

type ModelFactory = Callable[[list[str]], object]
"""Creates an unfitted model from the names of the categorical columns."""

FOLD_OPTIONS = {"n_splits": 3, "shuffle": True, "random_state": 0}


def create_linear_model(estimator: Callable[[], object], categorical: list[str]) -> Pipeline:
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    numeric = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    encoder = ColumnTransformer([("categorical", one_hot, categorical)], remainder=numeric)
    return make_pipeline(encoder, estimator())


def prepend_level_encoder(model: object, categorical: list[str], dtype: str) -> Pipeline:
    """Cast the categorical columns to `dtype`, with missing values as one more level."""

    def encode_levels(frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame.copy()
        for name in categorical:
            frame[name] = frame[name].astype("string").fillna("null").astype(str).astype(dtype)
        return frame

    return make_pipeline(FunctionTransformer(encode_levels), model)


def create_lightgbm(estimator: type, categorical: list[str]) -> Pipeline:
    return prepend_level_encoder(estimator(n_jobs=1, verbose=-1), categorical, "category")


def create_catboost(estimator: type, categorical: list[str]) -> Pipeline:
    options = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
    model = estimator(cat_features=categorical, **options)
    return prepend_level_encoder(model, categorical, "object")


def create_ebm(estimator: type, categorical: list[str]) -> Pipeline:
    return prepend_level_encoder(estimator(n_jobs=1), categorical, "category")


REGRESSION_METHODS: dict[str, ModelFactory] = {
    "pursuit": lambda _: pp.PursuitRegressor(n_threads=1),
    "pursuit_10": lambda _: pp.PursuitRegressor(n_estimators=10, n_threads=1),
    "linear": partial(create_linear_model, partial(RidgeCV, np.geomspace(0.01, 10_000, 13))),
    "lightgbm": partial(create_lightgbm, LGBMRegressor),
    "catboost": partial(create_catboost, CatBoostRegressor),
    "ebm": partial(create_ebm, ExplainableBoostingRegressor),
}
CLASSIFICATION_METHODS: dict[str, ModelFactory] = {
    "pursuit": lambda _: pp.PursuitClassifier(n_threads=1),
    "pursuit_10": lambda _: pp.PursuitClassifier(n_estimators=10, n_threads=1),
    "linear": partial(create_linear_model, partial(LogisticRegression, max_iter=500)),
    "lightgbm": partial(create_lightgbm, LGBMClassifier),
    "catboost": partial(create_catboost, CatBoostClassifier),
    "ebm": partial(create_ebm, ExplainableBoostingClassifier),
}


def predict_out_of_fold(
    create_model: ModelFactory, dataset: Dataset, folds: KFold | StratifiedKFold, method_name: str
) -> FloatArray:
    X, y = dataset
    categorical = list(X.select_dtypes(exclude="number"))
    row_indices, predictions = [], []
    for train, test in folds.split(X, y):
        model = create_model(categorical).fit(X.take(train), y[train])
        row_indices.append(test)
        predictions.append(getattr(model, method_name)(X.take(test)))
    return np.concatenate(predictions)[np.argsort(np.concatenate(row_indices))]


def score_regressor(create_model: ModelFactory, dataset: Dataset) -> float:
    """Return the out-of-fold RMSE over that of the mean."""
    y = dataset.y.astype(np.float64)
    predicted = predict_out_of_fold(
        create_model, dataset._replace(y=y), KFold(**FOLD_OPTIONS), "predict"
    )
    return compute_rmse(predicted, y) / float(y.std())


def score_classifier(create_model: ModelFactory, dataset: Dataset) -> float:
    """Return the out-of-fold log loss over that of the class frequencies."""
    _, y, counts = np.unique(dataset.y.astype(str), return_inverse=True, return_counts=True)
    probabilities = predict_out_of_fold(
        create_model, dataset._replace(y=y), StratifiedKFold(**FOLD_OPTIONS), "predict_proba"
    )
    return float(log_loss(y, probabilities) / -np.log(counts[y] / len(y)).mean())
