"""The public smoothers."""

from typing import Literal

from projpursuit._input.times import Duration
from projpursuit._runtime import Run
from projpursuit._typing import LabelsLike, Progress, VectorLike
from projpursuit.smooth._curve import Curve
from projpursuit.smooth._fit import fit_curve
from projpursuit.smooth._options import (
    DEFAULT_LINES_SPAN,
    DEFAULT_MEDIAN_SPAN,
    create_smoother,
)


def supersmoother(
    x: LabelsLike,
    y: VectorLike,
    *,
    weights: VectorLike | None = None,
    span: float | Literal["auto"] = "auto",
    bass: float = 0.0,
    period: Duration | None = None,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> Curve:
    """Smooth by Friedman's running lines, with a span cross-validated at each x.

    Parameters
    ----------
    x, y : array-like of shape (n,)
        The points, in any order. x may hold dates or durations. A row with a missing x or y is
        left out of the fit.
    weights : array-like of shape (n,), optional
        A row of weight 0 is ignored.
    span : "auto" or float
        A fixed fraction of the rows for each window. `"auto"` selects from 0.05 to 0.5.
    bass : float
        From 0 to 10. Larger values bias the selected spans toward 0.5.
    period : float or timedelta, optional
        Treat x as a phase with this period.
    n_threads : int, optional
        By default, the number of available cores.
    progress : "auto" or bool
        Whether a long call shows a progress bar.

    Returns
    -------
    Curve

    Examples
    --------
    >>> import numpy as np, projpursuit as pp
    >>> x = np.linspace(0, 6, 2000)
    >>> y = np.sin(x) + np.random.default_rng(0).normal(0, 0.1, 2000)
    >>> round(pp.smooth.supersmoother(x, y)(np.pi / 2), 1)
    1.0
    """
    smoother = create_smoother("supersmoother", span=span, bass=bass)
    return fit_curve(x, y, weights, period, smoother, Run(n_threads, progress, "supersmoother"))


def spline(
    x: LabelsLike,
    y: VectorLike,
    *,
    weights: VectorLike | None = None,
    df: float | Literal["auto"] = "auto",
    period: Duration | None = None,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> Curve:
    """Smooth by a penalized cubic spline.

    Parameters
    ----------
    x, y : array-like of shape (n,)
        The points, in any order. x may hold dates or durations. A row with a missing x or y is
        left out of the fit.
    weights : array-like of shape (n,), optional
        A row of weight 0 is ignored.
    df : "auto" or float
        The trace of the smoother matrix: 2 is a line, and with a period 1 is a constant.
        By default the smoothness maximizes the restricted likelihood (REML).
    period : float or timedelta, optional
        Treat x as a phase with this period.
    n_threads : int, optional
        By default, the number of available cores.
    progress : "auto" or bool
        Whether a long call shows a progress bar.

    Returns
    -------
    Curve

    Examples
    --------
    >>> import numpy as np, projpursuit as pp
    >>> x = np.linspace(0, 6, 2000)
    >>> y = np.sin(x) + np.random.default_rng(0).normal(0, 0.1, 2000)
    >>> round(pp.smooth.spline(x, y)(np.pi / 2), 1)
    1.0
    """
    smoother = create_smoother("spline", df=df)
    return fit_curve(x, y, weights, period, smoother, Run(n_threads, progress, "spline"))


def running_lines(
    x: LabelsLike,
    y: VectorLike,
    *,
    weights: VectorLike | None = None,
    span: float = DEFAULT_LINES_SPAN,
    period: Duration | None = None,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> Curve:
    """Smooth by the line through each row's neighbors, fitted without that row.

    `y - curve.fitted` are therefore leave-one-out residuals.

    Parameters
    ----------
    x, y : array-like of shape (n,)
        The points, in any order. x may hold dates or durations. A row with a missing x or y is
        left out of the fit.
    weights : array-like of shape (n,), optional
        A row of weight 0 is ignored.
    span : float
        The fraction of the rows in each window. A window has at least five rows.
    period : float or timedelta, optional
        Treat x as a phase with this period.
    n_threads : int, optional
        By default, the number of available cores.
    progress : "auto" or bool
        Whether a long call shows a progress bar.

    Returns
    -------
    Curve

    Examples
    --------
    >>> import numpy as np, projpursuit as pp
    >>> pp.smooth.running_lines([1, 2, 3, 4, 5], [1, 2, 99, 4, 5]).fitted[2].round(6)
    np.float64(3.0)
    """
    smoother = create_smoother("running_lines", span=span)
    return fit_curve(x, y, weights, period, smoother, Run(n_threads, progress, "running_lines"))


def running_median(
    x: LabelsLike,
    y: VectorLike,
    *,
    weights: VectorLike | None = None,
    span: float = DEFAULT_MEDIAN_SPAN,
    period: Duration | None = None,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> Curve:
    """Smooth by the weighted median of each row's neighbors.

    Parameters
    ----------
    x, y : array-like of shape (n,)
        The points, in any order. x may hold dates or durations. A row with a missing x or y is
        left out of the fit.
    weights : array-like of shape (n,), optional
        A row of weight 0 is ignored.
    span : float
        The fraction of the rows in each window. A window has at least three rows.
    period : float or timedelta, optional
        Treat x as a phase with this period.
    n_threads : int, optional
        By default, the number of available cores.
    progress : "auto" or bool
        Whether a long call shows a progress bar.

    Returns
    -------
    Curve

    Examples
    --------
    >>> import numpy as np, projpursuit as pp
    >>> pp.smooth.running_median([1, 2, 3, 4, 5], [1, 2, 99, 4, 5]).fitted
    array([2., 2., 4., 5., 5.])
    """
    smoother = create_smoother("running_median", span=span)
    return fit_curve(x, y, weights, period, smoother, Run(n_threads, progress, "running_median"))


def friedman_stuetzle(
    x: LabelsLike,
    y: VectorLike,
    *,
    weights: VectorLike | None = None,
    period: Duration | None = None,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> Curve:
    """Smooth by the four passes of Friedman and Stuetzle (1981).

    Medians of three remove isolated outliers. Leave-one-out lines then smooth the medians,
    at whichever of three spans has the least local variance.

    Parameters
    ----------
    x, y : array-like of shape (n,)
        The points, in any order. x may hold dates or durations. A row with a missing x or y is
        left out of the fit.
    weights : array-like of shape (n,), optional
        A row of weight 0 is ignored.
    period : float or timedelta, optional
        Treat x as a phase with this period.
    n_threads : int, optional
        By default, the number of available cores.
    progress : "auto" or bool
        Whether a long call shows a progress bar.

    Returns
    -------
    Curve

    Examples
    --------
    >>> import numpy as np, projpursuit as pp
    >>> x = np.linspace(0, 6, 2000)
    >>> y = np.sin(x) + np.random.default_rng(0).normal(0, 0.1, 2000)
    >>> round(pp.smooth.friedman_stuetzle(x, y)(np.pi / 2), 1)
    1.0
    """
    smoother = create_smoother("friedman_stuetzle")
    return fit_curve(x, y, weights, period, smoother, Run(n_threads, progress, "friedman_stuetzle"))
