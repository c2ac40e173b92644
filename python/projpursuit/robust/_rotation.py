"""Rotation of factor loadings."""

from projpursuit._core import robust as core
from projpursuit._input import read_table
from projpursuit._input.containers import open_container
from projpursuit._options import check_choice, resolve_seed
from projpursuit._runtime import Run
from projpursuit._typing import Progress, RandomState, TableLike
from projpursuit.robust._options import RotationMethod
from projpursuit.robust._results import Rotation

MAX_FACTOR_COUNT = 200


def rotate_loadings(
    L: TableLike,
    method: RotationMethod = "varimax",
    *,
    normalize: bool = False,
    random_state: RandomState = 0,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> Rotation:
    """Rotate factors toward a few large loadings each, by pursuit of their kurtosis.

    Parameters
    ----------
    L : table of shape (n_variables, n_factors)
        The loadings, such as `model.loadings_.T`. A frame's text column named `column`, as in
        `model.summary()`, names the variables.
    method : {"varimax", "quartimax", "oblimax"}
        The first two are orthogonal. Oblimax moves each varimax factor to its local maximum of
        kurtosis, unless that duplicates another factor.
    normalize : bool
        Whether variables have equal weight (Kaiser's normalization, the default of R's `varimax`).
    random_state, n_threads, progress
        As for `ProjectionPursuit`.

    Examples
    --------
    >>> mixed = [[0.6, 0.6], [0.5, 0.5], [0.4, -0.4]]
    >>> abs(rotate_loadings(mixed).loadings).round(2)
    array([[0.85, 0.  ],
           [0.71, 0.  ],
           [0.  , 0.57]])
    """
    method = check_choice("method", method, RotationMethod)
    columns, variables, factors = open_container(L, "L"), None, None
    if isinstance(columns, dict) and "column" in columns:
        variables = tuple(map(str, columns["column"]().values))
        factors = [str(name) for name in columns if name != "column"]
    loadings = read_table(columns, name="L", select=factors).to_numpy()
    n_variables, n_factors = loadings.shape
    if n_factors > min(n_variables, MAX_FACTOR_COUNT):
        raise ValueError(
            f"L has shape {loadings.shape}; it needs a row for each variable, no more columns than"
            f" rows, and at most {MAX_FACTOR_COUNT} columns. If its rows are factors, transpose it"
        )
    with Run(n_threads, progress, "rotate_loadings") as run:
        normalize = check_choice("normalize", normalize, (True, False))
        rotation = core.find_rotation(
            loadings.T, method, normalize, resolve_seed(random_state), run
        ).T
    names = variables or tuple(f"x{row}" for row in range(n_variables))
    return Rotation(loadings @ rotation, rotation, names)
