"""Properties that a correct result has on any input."""

from dataclasses import fields, is_dataclass

import numpy as np

ROW_METHODS = ("predict", "predict_proba", "transform", "score_samples", "outlyingness", "depth")


def list_float_values(value):
    """Yield every public float and float array in a model or result."""
    if isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype.kind == "f"):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from list_float_values(item)
    elif is_dataclass(value) or hasattr(value, "get_params"):
        names = [field.name for field in fields(value)] if is_dataclass(value) else vars(value)
        yield from list_float_values([getattr(value, name) for name in names if name[0] != "_"])


def assert_no_nan(result):
    assert not any(np.isnan(values).any() for values in list_float_values(result))


def assert_scores_every_row(model, table):
    assert_no_nan(model)
    assert not model.summary().is_empty()
    for name in ROW_METHODS:
        if hasattr(model, name):
            output = getattr(model, name)(table)
            assert len(output) == len(table), name
            assert not np.isnan(output).any(), name


def assert_linear_transform(model, X, directions):
    """Check `transform` against its formula, within the rounding error of the terms."""
    expected = (X - model.center_) @ directions.T
    magnitude = (np.abs(X) + np.abs(model.center_)) @ np.abs(directions.T)
    assert np.isfinite(expected).all()
    assert (np.abs(model.transform(X) - expected) <= 1e-12 * magnitude).all()


def assert_orthonormal_rows(matrices):
    products = matrices @ matrices.mT
    assert np.abs(products - np.eye(products.shape[-1])).max() < 1e-8


def assert_within_range(values, reference):
    """Check that `values` lie between the extremes of each column of `reference`."""
    tolerance = 1e-12 * np.abs(reference).max(axis=0)
    assert np.all(values >= reference.min(axis=0) - tolerance)
    assert np.all(values <= reference.max(axis=0) + tolerance)


def assert_monte_carlo_p_values(p_values, replicate_count):
    assert np.all((p_values >= 1 / (1 + replicate_count)) & (p_values <= 1))


def assert_no_worse_than_mean(fitted, y):
    """A least-squares fit that includes a constant has at most the variance as its error."""
    rounding = 1e-12 * np.abs(y).max()
    assert np.sqrt(np.mean((fitted - y) ** 2)) <= 1.001 * y.std() + rounding
