"""Histograms of the rows along the directions of splits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from projpursuit import _plotting
from projpursuit._typing import FloatArray
from projpursuit.cluster._results import Split

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_splits(
    splits: Sequence[Split],
    split_scores: Sequence[FloatArray],
    column_names: Sequence[str],
    ax: "Axes | None",
) -> "Axes":
    """Draw a panel for each split, or only the first if `ax` is given. Return the first panel."""
    panels = _plotting.create_panels(len(splits), ax, (5.0, 3.2))
    if not splits:
        panels[0].set_axis_off()
        panels[0].set_title("one cluster: no split is significant")
    for split, scores, panel in zip(splits, split_scores, panels, strict=False):
        _draw_split(panel, split, scores, column_names)
    return panels[0]


def _draw_split(ax: "Axes", split: Split, scores: FloatArray, column_names: Sequence[str]) -> None:
    # New rows may all take another branch of the tree.
    if len(scores):
        is_above = scores > split.threshold
        labels = [", ".join(map(str, side)) for side in (split.below, split.above)]
        _plotting.draw_histograms(
            ax, [scores[~is_above], scores[is_above]], labels, title="clusters"
        )
    ax.axvline(split.threshold, **_plotting.REFERENCE_LINE_STYLE)
    p_value_text = "" if split.p_value is None else f", p ≤ {split.p_value:.2g}"
    ax.set_title(f"{split.n_rows:,} rows{p_value_text}")
    ax.set_xlabel(_plotting.format_direction(split.loadings, column_names))
