"""The regressor's losses: their options, the responses that they accept, and their links."""

from dataclasses import replace
from typing import Literal

import numpy as np

from projpursuit._options import check_choice, check_number
from projpursuit._typing import FloatArray
from projpursuit.regression._options import FitOptions

type RegressionLoss = Literal["squared_error", "huber", "poisson", "gamma", "tweedie", "quantile"]

MAX_LOG_MEAN = 700.0
"""The bound on the logarithm of a predicted mean, which keeps the mean finite."""


def select_loss(
    options: FitOptions, loss: RegressionLoss, tweedie_power: float, quantile: float
) -> FitOptions:
    """Validate the loss and its parameters, and return `options` with them."""
    check_choice("loss", loss, RegressionLoss)
    power = check_number("tweedie_power", tweedie_power, 1, 2)
    level = check_number("quantile", quantile, 0, 1, exclusive=True)
    if loss in ("squared_error", "huber"):
        return options
    if options.optimizer != "joint":
        raise ValueError(f"loss={loss!r} requires the default smoother, df, optimizer and backfit")
    if loss == "quantile":
        return replace(options, quantile=level)
    return replace(options, tweedie_power={"poisson": 1.0, "gamma": 2.0}.get(loss, power))


def check_responses(responses: FloatArray, options: FitOptions) -> None:
    """Refuse responses at which the loss is undefined."""
    if options.tweedie_power is None:
        return
    minimum = float(responses.min())
    if options.tweedie_power == 2 and minimum <= 0:
        raise ValueError(f"the gamma loss requires y > 0; the minimum of y is {minimum:g}")
    if minimum < 0:
        raise ValueError(
            f"the Poisson and Tweedie losses require y >= 0; the minimum of y is {minimum:g}"
        )


def apply_inverse_link(
    outputs: FloatArray, offset: FloatArray | None, options: FitOptions
) -> FloatArray:
    """Return the predicted responses for `outputs`, which have a column for each response."""
    if offset is not None:
        outputs = outputs + offset[:, None]
    return outputs if options.tweedie_power is None else np.exp(np.minimum(outputs, MAX_LOG_MEAN))
