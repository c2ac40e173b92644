"""Axis labels, tick labels and legends. User text is escaped and truncated."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from projpursuit._plotting.layout import shrink_axes_for_legend
from projpursuit._typing import FloatArray

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

MAX_TICK_LABELS = 40
MAX_NAME_LENGTH = 28


def escape_text(text: object) -> str:
    """Escape `$` in `text`, which matplotlib would parse as mathtext."""
    return str(text).replace("$", r"\$")


def truncate_text(text: object) -> str:
    """Replace the middle of `text` with an ellipsis if it exceeds `MAX_NAME_LENGTH`."""
    name, half = str(text), MAX_NAME_LENGTH // 2
    return name if len(name) <= MAX_NAME_LENGTH else f"{name[:half]}…{name[1 - half :]}"


def format_direction(loadings: FloatArray, names: Sequence[str], title: str = "") -> str:
    """Return the three largest terms of a direction, as an axis label of short lines."""
    nonzero = np.flatnonzero(np.abs(loadings) > 0.005 * np.abs(loadings).max())
    leading = nonzero[np.argsort(-np.abs(loadings[nonzero]), kind="stable")[:3]]
    terms = [
        f"{'+-'[int(loadings[column] < 0)]} {abs(loadings[column]):#.2g}".rstrip(".")
        + f" {truncate_text(names[column])}"
        for column in leading
    ] or ["0"]
    terms[0] = terms[0].removeprefix("+ ") if terms[0][0] == "+" else terms[0].replace(" ", "", 1)
    terms[-1] += " …" * (len(nonzero) > 3)
    lines = [f"{truncate_text(title)} ="] if title else [terms.pop(0)]
    for term in terms:
        lines[-1:] = [f"{lines[-1]} {term}"] if len(lines[-1] + term) < 44 else [lines[-1], term]
    return escape_text("\n".join(lines))


def label_rows(ax: "Axes", names: Sequence[str]) -> None:
    """Label y = 0, 1, ... from the top with `names`, using at most `MAX_TICK_LABELS` ticks."""
    rows = range(0, len(names), -(-len(names) // MAX_TICK_LABELS))
    ax.set_yticks(rows, [escape_text(truncate_text(names[row])) for row in rows])
    ax.tick_params(axis="y", labelsize="x-small" if len(rows) > 20 else "medium")
    ax.set_ylim(len(names) - 0.5, -0.5)


def draw_legend(
    ax: "Axes", handles: Sequence["Artist"], labels: Sequence[object], title: str = ""
) -> None:
    """Draw a legend to the right of `ax`, with markers of a fixed, legible size."""
    legend = ax.legend(
        handles,
        [escape_text(truncate_text(label)) for label in labels],
        title=escape_text(truncate_text(title)) or None,
        loc="upper left",
        bbox_to_anchor=(1.02, 1.0),
        ncols=1 + len(labels) // 11,
        fontsize="small",
        title_fontsize="small",
        alignment="left",
        frameon=False,
        borderaxespad=0,
    )
    for handle in legend.legend_handles:
        if hasattr(handle, "set_sizes"):
            handle.set_sizes([20])  # type: ignore[union-attr]
    shrink_axes_for_legend(ax, legend)
