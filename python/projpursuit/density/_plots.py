"""The plot of a density: its marginals over those of the data, with a row for each direction."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from projpursuit import _plotting
from projpursuit._plotting import (
    BACKGROUND_COLOR,
    HIGHLIGHT_COLOR,
    MAX_POINTS,
    PRIMARY_COLOR,
    escape_text,
    truncate_text,
)
from projpursuit._typing import FloatArray
from projpursuit.density._results import RidgeDensity, RowSample

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

AXIS_LIMIT = 4.5
"""In standard deviations. Outliers beyond it are drawn at the limit."""


def plot_marginals(
    member: RidgeDensity,
    sample_model: Callable[[int], FloatArray],
    rows: RowSample | None,
    terms: range,
    ax: "Axes | None",
) -> "Axes":
    """Draw histograms of draws from the model, and of `rows` if given, along `member`'s terms."""
    directions, labels = _select_directions(member, terms)
    model_projections = directions @ (sample_model(MAX_POINTS) - member.center_).T
    row_count = MAX_POINTS if rows is None else len(rows.values)
    edges = np.linspace(-AXIS_LIMIT, AXIS_LIMIT, int(np.clip(3 * row_count**0.4, 20, 80)))
    data_projections = None if rows is None else directions @ (rows.values - member.center_).T

    ax = _plotting.get_axes(ax, (7.0, 1.5 + 0.7 * len(labels)))
    for index, projection in enumerate(model_projections):
        model_masses = np.histogram(projection, edges)[0] / len(projection)
        if rows is None or data_projections is None:
            handles = {"model": _draw_model(ax, edges, model_masses, model_masses.max(), -index)}
        else:
            handles = _draw_comparison(
                ax, edges, model_masses, data_projections[index], rows, -index
            )
    ax.set_yticks(0.35 - np.arange(len(labels)), list(map(escape_text, labels)))
    ax.tick_params(axis="y", length=0)
    ax.set_xlabel("standardised projection")
    ax.set_ylabel("term: main column" if member.n_terms_ else "column")
    _plotting.draw_legend(ax, list(handles.values()), list(handles))
    return ax


def _select_directions(member: RidgeDensity, terms: range) -> tuple[FloatArray, list[str]]:
    """Return the directions and labels of `terms`, or of the columns if there are no terms."""
    names = list(map(truncate_text, member._preprocessing._schema.names))
    if member.n_terms_:
        directions = member.directions_
        main_columns = np.abs(member.loadings_).argmax(axis=1)
        labels = [f"{term + 1}: {names[column]}" for term, column in enumerate(main_columns)]
    else:
        directions, labels = np.diag(1 / member._state["scale"]), names
    selected = [term for term in terms if 0 <= term < len(directions)]
    if not selected:
        raise ValueError(f"terms={terms!r} selects none of the {len(directions)} directions")
    return directions[selected], [labels[term] for term in selected]


def _draw_comparison(
    ax: "Axes",
    edges: FloatArray,
    model_masses: FloatArray,
    projection: FloatArray,
    rows: RowSample,
    baseline: float,
) -> "dict[str, Artist]":
    """Draw the data, the model and any outliers, and return their legend entries."""
    weights = rows.weights[~rows.is_outlier]
    masses = np.histogram(projection[~rows.is_outlier], edges, weights=weights)[0] / weights.sum()
    max_mass = max(masses.max(), model_masses.max())
    heights = _scale_heights(masses, max_mass, baseline)
    handles: dict[str, Artist] = {
        "data": ax.stairs(
            heights, edges, baseline=baseline, fill=True, color=BACKGROUND_COLOR, alpha=0.6
        ),
        "model": _draw_model(ax, edges, model_masses, max_mass, baseline),
    }
    if rows.is_outlier.any():
        positions = projection[rows.is_outlier].clip(-AXIS_LIMIT, AXIS_LIMIT)
        baselines = np.full(len(positions), baseline)
        handles["outlier"] = ax.plot(positions, baselines, "x", color=HIGHLIGHT_COLOR)[0]
    return handles


def _draw_model(
    ax: "Axes", edges: FloatArray, masses: FloatArray, max_mass: float, baseline: float
) -> "Artist":
    midpoints = (edges[1:] + edges[:-1]) / 2
    return ax.plot(midpoints, _scale_heights(masses, max_mass, baseline), color=PRIMARY_COLOR)[0]


def _scale_heights(masses: FloatArray, max_mass: float, baseline: float) -> FloatArray:
    """Return plot coordinates in which `max_mass` fills 90% of the space between two baselines."""
    return 0.9 / max_mass * masses + baseline
