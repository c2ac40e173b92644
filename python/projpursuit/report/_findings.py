"""The findings of the fitted estimators, as frames and as sentences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from projpursuit._input.columns import Column
from projpursuit._plotting.colors import Colors, encode_colors
from projpursuit._typing import FloatArray, IntArray

MAX_COLOR_CLASSES = 16
NEIGHBOR_COUNT = 5
MIN_SEPARATION = 0.15
"""The least excess agreement of neighbors, as a fraction of the possible one, to color a view."""
MIN_SHOWN_LOADING = 0.05
MAX_AXIS_CORRELATION = 0.95
MAX_DISTINGUISHING_COLUMNS = 3
MIN_EFFECT_SIZE = 0.8
"""Cohen's threshold of a large effect. A cluster's first column is named whatever its size."""


@dataclass(frozen=True, eq=False)
class ViewPicture:
    """The sampled rows of one significant view. `index` is its position in `views_`."""

    index: int
    points: FloatArray
    colors: Colors | None
    is_colored_by_column: bool


def format_axis(loadings: FloatArray, names: Sequence[str]) -> str:
    """Return an axis as a sum of standardized columns, largest first, scaled to a largest of 1."""
    scaled = loadings / (abs(loadings).max() or 1.0)
    order = [index for index in np.argsort(-abs(scaled)) if abs(scaled[index]) >= MIN_SHOWN_LOADING]
    terms = " ".join(
        f"{'-' if scaled[i] < 0 else '+'} {abs(scaled[i]):.2f} {names[i]}" for i in order
    )
    return terms.removeprefix("+ ")


def choose_colors(points: FloatArray, rows: IntArray, texts: dict[str, Column]) -> Colors | None:
    """Return the text column whose classes the view of these `rows` separates best, if any."""
    if not texts or len(points) <= 2 * NEIGHBOR_COUNT:
        return None
    x, y = ((points - points.mean(axis=0)) / np.maximum(points.std(axis=0), 1e-300)).T
    distances = np.subtract.outer(x, x) ** 2 + np.subtract.outer(y, y) ** 2
    np.fill_diagonal(distances, np.inf)
    neighbors = np.argpartition(distances, NEIGHBOR_COUNT, axis=1)[:, :NEIGHBOR_COUNT]
    separations = {}
    for name, column in texts.items():
        codes = column.factorize()[0][rows]
        counts = np.unique(codes, return_counts=True)[1]
        if 1 < len(counts) <= min(MAX_COLOR_CLASSES, len(codes) / 3):
            by_chance = float(counts @ (counts - 1)) / (len(codes) * (len(codes) - 1))
            agreement = float(np.mean(codes[neighbors] == codes[:, None]))
            separations[name] = (agreement - by_chance) / (1 - by_chance)
    best = max(separations, key=separations.__getitem__, default=None)
    if best is None or separations[best] < MIN_SEPARATION:
        return None
    return encode_colors(texts[best], rows, best)


def is_repeated_view(points: FloatArray, colors: Colors | None, earlier: ViewPicture) -> bool:
    """Return whether a view shares a direction with `earlier`, and separates no other column."""
    if colors is not None and (earlier.colors is None or earlier.colors.title != colors.title):
        return False
    first, second = (np.linalg.qr(p - p.mean(axis=0))[0] for p in (points, earlier.points))
    return bool(np.linalg.norm(first.T @ second, 2) > MAX_AXIS_CORRELATION)


def describe_clusters(summary: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each cluster of `PursuitClustering.summary()`, or none for one cluster."""
    effect, rank = pl.col("effect_size"), pl.col("rank")
    is_named = (rank == 1) | (
        (rank <= MAX_DISTINGUISHING_COLUMNS) & (effect.abs() >= MIN_EFFECT_SIZE)
    )
    phrase = pl.format(
        "{} {} (mean {})",
        pl.when(effect > 0).then(pl.lit("high")).otherwise(pl.lit("low")),
        "column",
        pl.col("center").round_sig_figs(3).cast(pl.String).str.strip_suffix(".0"),
    )
    return (
        summary.filter(is_named & (pl.col("cluster").max() > 0))
        .sort("cluster", "rank")
        .group_by("cluster", maintain_order=True)
        .agg(pl.col("n_rows").first(), columns="column", description=phrase.str.join(", "))
    )


def describe_outliers(
    explanation: pl.DataFrame, rows: IntArray, values: FloatArray, names: Sequence[str]
) -> pl.DataFrame:
    """Return the flagged `rows`, most outlying first, with their leading columns' `values`."""
    leading = explanation["columns"].explode()
    owners = np.repeat(np.arange(len(rows)), explanation["columns"].list.len().clip(1))
    indices = leading.replace_strict(list(names), range(len(names)), default=0).fill_null(0)
    numbers = pl.Series(values[owners, indices.cast(pl.Int64).to_numpy()]).round_sig_figs(4)
    phrases = leading + " = " + numbers.cast(pl.String).str.strip_suffix(".0")
    descriptions = pl.DataFrame({"owner": owners, "description": phrases}).group_by(
        "owner", maintain_order=True
    )
    return explanation.select(
        pl.Series("row", rows),
        "outlyingness",
        "columns",
        descriptions.agg(pl.col("description").str.join(", "))["description"],
    ).sort("outlyingness", descending=True)
