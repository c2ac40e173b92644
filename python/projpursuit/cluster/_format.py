"""The saved form of `PursuitClustering`."""

import numpy as np

from projpursuit._saving.fields import Field, ModelFormat, State
from projpursuit.cluster._estimator import PursuitClustering
from projpursuit.cluster._mixture import Mixture
from projpursuit.cluster._results import Split

SPLIT_FIELDS = {
    "below": Field("int", ("below",), "The cluster labels at or below the threshold, increasing."),
    "above": Field("int", ("above",), "The cluster labels above the threshold, increasing."),
    "center": Field("float", ("columns",), "The mean of the rows that reach the split."),
    "direction": Field("float", ("columns",), "The normal vector in the units of the data."),
    "loadings": Field("float", ("columns",), "The normal vector on standardized columns."),
    "threshold": Field("float", (), "The value of `(x - center) @ direction` on the hyperplane."),
    "evidence": Field("float", (), "The bias-corrected log likelihood ratio of the split."),
    "p_value": Field("float", (), "The p-value, if the split was tested.", optional=True),
    "n_rows": Field("int", (), "The number of fitted rows that reach the split."),
}
ROW_SCORES_FIELD = Field(
    "float",
    ("plotted_rows",),
    "The sorted scores along `direction` of at most 5,000 training rows, for `plot()`.",
    holds_rows=True,
)
MIXTURE_FIELDS = {
    "center": Field("float", ("columns",), "The origin of the coordinates."),
    "projection": Field(
        "float", ("coordinates", "columns"), "The coordinates are `z = projection @ (x - center)`."
    ),
    "means": Field("float", ("clusters", "coordinates"), "The mean of each component."),
    "whitening": Field(
        "float",
        ("clusters", "coordinates", "coordinates"),
        "A component's squared distance `q` is the squared norm of `whitening @ (z - mean)`.",
    ),
    "degrees_of_freedom": Field("float", (), "The `v` of every t component."),
    "log_factors": Field(
        "float",
        ("clusters",),
        "A cluster's probability is proportional to"
        " `exp(log_factor) * (v + q) ** (-(v + len(z)) / 2)`.",
    ),
}

FIELDS = {
    "labels": Field("int", ("rows",), "`labels_`."),
    "centers": Field("float", ("clusters", "columns"), "`cluster_centers_`."),
    "covariances": Field("float", ("clusters", "covariance_rows", "columns"), "`covariances_`."),
    "splits": Field(
        "record",
        ("splits",),
        "`tree_`, with each split before those of its sides.",
        fields=SPLIT_FIELDS | {"row_scores": ROW_SCORES_FIELD},
    ),
    "mixture": Field(
        "record",
        (),
        "The model of `predict`. Without it, rows follow the hyperplanes of `splits`.",
        fields=MIXTURE_FIELDS,
        optional=True,
    ),
}


def export_state(model: PursuitClustering) -> State:
    """Return the values of `FIELDS`."""
    split_scores = model._split_scores
    return {
        "labels": model.labels_,
        "centers": model.cluster_centers_,
        "covariances": model.covariances_,
        "mixture": None if model._mixture is None else vars(model._mixture).copy(),
        "splits": [
            {name: getattr(split, name) for name in SPLIT_FIELDS}
            | {"row_scores": None if split_scores is None else split_scores[index]}
            for index, split in enumerate(model.tree_)
        ],
    }


def import_state(model: PursuitClustering, state: State) -> None:
    """Validate the values of `FIELDS`, and set the fitted attributes."""
    cluster_count = len(state["centers"])
    tree = [_create_split(record) for record in state["splits"]]
    _validate_tree(tree, cluster_count)
    if not np.array_equal(np.unique(state["labels"]), np.arange(cluster_count)):
        raise ValueError(f"labels must take exactly the values 0 to {cluster_count - 1}")
    _, row_count, column_count = state["covariances"].shape
    if row_count not in (1, column_count):
        raise ValueError(f"covariances has {row_count} rows; expected 1 or {column_count}")
    split_scores = [record["row_scores"] for record in state["splits"]]
    model.labels_ = state["labels"]
    model.n_clusters_ = cluster_count
    model.cluster_centers_ = state["centers"]
    model.covariances_ = state["covariances"]
    model.tree_ = tree
    model._mixture = None if state["mixture"] is None else _create_mixture(state["mixture"])
    model._split_scores = None if any(scores is None for scores in split_scores) else split_scores


def migrate_format_1(attributes: State) -> State:
    """Return the values of `FIELDS` from the attributes in a format 1 file."""
    return {
        "labels": attributes["labels_"],
        "centers": attributes["cluster_centers_"],
        "covariances": attributes["covariances_"],
        "splits": [
            {name: split[name] for name in SPLIT_FIELDS} | {"row_scores": split["_scores"]}
            for split in attributes["tree_"]
        ],
    }


def _create_mixture(record: State) -> Mixture:
    if not (freedom := record["degrees_of_freedom"]) > 0:
        raise ValueError(f"mixture.degrees_of_freedom is {freedom}; expected a positive number")
    if not record["projection"].size:
        raise ValueError("mixture.projection is empty; expected at least one coordinate")
    return Mixture(**record)


def _create_split(record: State) -> Split:
    values = {name: record[name] for name in SPLIT_FIELDS}
    for side in ("below", "above"):
        values[side] = tuple(record[side].tolist())
    return Split(**values)


def _validate_tree(tree: list[Split], cluster_count: int) -> None:
    """Raise `ValueError` unless the splits, in order, divide all labels down to single ones."""
    if len(tree) != cluster_count - 1:
        raise ValueError(f"splits has length {len(tree)}; expected {cluster_count - 1}")
    leaves = {tuple(range(cluster_count))}
    for index, split in enumerate(tree):
        parent, sides = tuple(sorted(split.below + split.above)), {split.below, split.above}
        if parent not in leaves or not all(side and list(side) == sorted(side) for side in sides):
            raise ValueError(
                f"splits[{index}] has below={split.below} and above={split.above}; expected a"
                " partition of one leaf into two sorted, non-empty sets of labels"
            )
        leaves.remove(parent)
        leaves |= sides


CLUSTERING_FORMAT = ModelFormat(
    PursuitClustering, FIELDS, export_state, import_state, migrate_format_1
)
