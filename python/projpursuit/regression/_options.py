"""The validated options of a fit, in the form that the extension reads."""

from dataclasses import dataclass
from typing import Literal

from projpursuit._options import check_choice, check_integer
from projpursuit._typing import FloatArray
from projpursuit.smooth._options import Smoother

type Optimizer = Literal["auto", "joint", "gauss_newton", "rosenbrock"]
type Backfit = Literal["directions", "functions", "none"]

MAX_TERMS = 200
MAX_ESTIMATORS = 1000


@dataclass(frozen=True, eq=False)
class FitOptions:
    """The options of one fit.

    `n_terms` is `None` for selection by held-out loss, and `huber_threshold` is `None` if rows are
    not reweighted. With a fixed `n_terms`, growth stops early at a training loss of `target_loss`.
    `tweedie_power` or `quantile` selects that loss. `monotonic_signs` are for the encoded columns.
    """

    is_logistic: bool
    n_terms: int | None
    max_terms: int
    n_estimators: int
    smoother: Smoother
    optimizer: Optimizer
    backfit: Backfit
    huber_threshold: float | None
    converge_every_size: bool
    seed: int
    target_loss: float = 0.0
    response_weights: FloatArray | None = None
    directions: FloatArray | None = None
    tweedie_power: float | None = None
    quantile: float | None = None
    monotonic_signs: tuple[int, ...] | None = None


def check_fit_options(
    *,
    n_terms: int | Literal["auto"],
    max_terms: int,
    smoother: Smoother,
    optimizer: Optimizer,
    backfit: Backfit,
    seed: int,
    n_estimators: int = 1,
    is_logistic: bool = False,
    huber_threshold: float | None = None,
    converge_every_size: bool = False,
) -> FitOptions:
    """Validate the options and their combination, and resolve `optimizer="auto"`."""
    check_choice("optimizer", optimizer, Optimizer)
    check_choice("backfit", backfit, Backfit)
    if isinstance(n_terms, str) and n_terms != "auto":
        raise ValueError(f"n_terms must be 'auto' or an integer; got {n_terms!r}")
    supports_joint = smoother.name == "spline" and smoother.df is None and backfit == "directions"
    if optimizer == "auto":
        optimizer = "joint" if supports_joint else "gauss_newton"
    if optimizer == "joint" and not supports_joint:
        raise ValueError(
            "optimizer='joint' requires smoother='spline', df='auto' and backfit='directions'"
        )
    if is_logistic and optimizer != "joint":
        raise ValueError(
            "loss='log_loss' requires the default smoother, df, optimizer and backfit;"
            " pass loss='squared_error' to use others"
        )
    return FitOptions(
        is_logistic=is_logistic,
        n_terms=None if n_terms == "auto" else check_integer("n_terms", n_terms, 0, MAX_TERMS),
        max_terms=check_integer("max_terms", max_terms, 1, MAX_TERMS),
        n_estimators=check_integer("n_estimators", n_estimators, 1, MAX_ESTIMATORS),
        smoother=smoother,
        optimizer=optimizer,
        backfit=backfit,
        huber_threshold=huber_threshold,
        converge_every_size=converge_every_size,
        seed=seed,
    )
