"""The saved form of `PursuitDensity`.

A member is a density of `z = whitening @ ((x - center) / scale)`, where `x` is a row after any
`bound_maps`. Its mixture and its terms apply to the first `rank` coordinates of `z`, and the others
are standard normal.
"""

from dataclasses import asdict
from typing import TYPE_CHECKING, cast

import numpy as np

from projpursuit._options import check_choice
from projpursuit._saving.fields import Field, ModelFormat, State
from projpursuit.density._estimator import PursuitDensity
from projpursuit.density._options import Start, StopReason
from projpursuit.density._results import RowSample
from projpursuit.density._support import Support, create_unbounded_support

if TYPE_CHECKING:
    from projpursuit._core.density import _MemberState

MIN_CURVE_LENGTH = 3

BOUND_MAP_FIELDS = {
    "column": Field("int", (), "The index of the column."),
    "edge": Field("float", (), "The position of the bound."),
    "softness": Field(
        "float", (), "The width of the logarithmic part; negative for an upper bound."
    ),
    "anchor": Field("float", (), "The value at which the map is tangent to the identity."),
    "min_position": Field("float", (), "The `t` below which the map is extended beyond the bound."),
}
COMPONENT_FIELDS = {
    "weight": Field("float", (), "Its probability."),
    "mean": Field("float", ("rank",), "Its mean, in `z`."),
    "whitening": Field("float", ("rank", "rank"), "The lower triangular matrix that whitens it."),
}
SUPPORT_FIELDS = {
    "bounds": Field("float", ("columns", 2), "`bounds_`."),
    "margins": Field("float", ("columns",), "A draw within this distance of a limit is set to it."),
}
MEMBER_FIELDS = {
    "bound_maps": Field(
        "record",
        ("bound_maps",),
        "In order, the maps of single columns: affine in `ln(exp(t) - 1)`, for"
        " `t = (x - edge) / softness`.",
        fields=BOUND_MAP_FIELDS,
        optional=True,
    ),
    "mixture": Field(
        "record",
        ("components",),
        "For maps: the normal densities whose mixture is mapped to the normal before the terms.",
        fields=COMPONENT_FIELDS,
        optional=True,
    ),
    "center": Field("float", ("columns",), "`center_`."),
    "scale": Field("float", ("columns",), "The robust scale of each column."),
    "whitening": Field("float", ("columns", "columns"), "The map from scaled columns to `z`."),
    "directions": Field("float", ("terms", "rank"), "The unit direction of each term, in `z`."),
    "curve_origins": Field("float", ("terms",), "The position of each curve's first coefficient."),
    "curve_steps": Field("float", ("terms",), "The grid spacing of each curve."),
    "curve_lengths": Field("int", ("terms",), "The number of coefficients of each curve."),
    "curve_coefficients": Field(
        "float",
        ("coefficients",),
        "The quadratic B-spline coefficients of all curves, concatenated. A curve is an increasing"
        " map of the projection or, if there is a `start`, the logarithm of a factor.",
    ),
    "radial_map": Field(
        "float",
        (2,),
        "For maps: `c` and `s` of the last map, which sends the radius `r` to `s asinh(c r) / c`.",
        optional=True,
    ),
    "start": Field("text", (), "For factors: the start density, `normal` or `t`.", optional=True),
    "log_integrals": Field(
        "float",
        ("stages",),
        "For factors: the log normalizing constant with 0, 1, 2, ... terms.",
        optional=True,
    ),
}
ROW_FIELDS = {
    "values": Field("float", ("sampled_rows", "columns"), "The rows, in the units of the data."),
    "weights": Field("float", ("sampled_rows",), "Their sample weights."),
    "is_outlier": Field("bool", ("sampled_rows",), "Whether each was excluded from the fit."),
}
DENSITY_FIELDS = {
    "members": Field("record", ("members",), "`estimators_`.", fields=MEMBER_FIELDS),
    "term_gains": Field(
        "float",
        ("members", "terms"),
        "The `gain` column of each member's summary. If absent, `training_rows` determines it.",
        optional=True,
    ),
    "path": Field("float", ("path_length",), "`path_`."),
    "outliers": Field("bool", ("rows",), "`outliers_`."),
    "resolution": Field("float", ("columns",), "`resolution_`."),
    "support": Field("record", (), "The limits of samples.", fields=SUPPORT_FIELDS, optional=True),
    "normalization_error": Field("float", (), "`normalization_error_`."),
    "stop_reason": Field("text", (), "`stop_reason_`."),
    "training_rows": Field(
        "record", (), "The sample of rows that `plot()` draws.", fields=ROW_FIELDS, holds_rows=True
    ),
}


def export_state(model: PursuitDensity) -> State:
    """Return the values of `DENSITY_FIELDS`."""
    member_indices = range(len(model.estimators_))
    return {
        "members": [dict(member._state) for member in model.estimators_],
        "term_gains": np.array([model._compute_term_gains(index) for index in member_indices]),
        "path": model.path_,
        "outliers": model.outliers_,
        "resolution": model.resolution_,
        "support": asdict(model.estimators_[0]._support),
        "normalization_error": model.normalization_error_,
        "stop_reason": model.stop_reason_,
        "training_rows": None if model._training_rows is None else asdict(model._training_rows),
    }


def import_state(model: PursuitDensity, state: State) -> None:
    """Check the invariants that the shapes do not express, and set the fitted attributes."""
    members, rows = state["members"], state["training_rows"]
    if len({len(member["directions"]) for member in members}) != 1:
        raise ValueError("members must be nonempty, and have equal numbers of terms")
    for member in members:
        _check_member(member)
    if rows is not None:
        _check_rows(rows)
    elif state["term_gains"] is None:
        raise ValueError("term_gains and training_rows are both missing")
    support = create_unbounded_support(len(state["resolution"]))
    if state["support"] is not None:
        support = Support(**state["support"])
        is_ordered = support.bounds[:, 0] < support.bounds[:, 1]
        if not (is_ordered & np.isfinite(support.margins) & (support.margins >= 0)).all():
            raise ValueError("support must have increasing bounds and finite, non-negative margins")
    model._store_members(cast("list[_MemberState]", members), support)
    model.path_ = state["path"]
    model.outliers_ = state["outliers"]
    model.resolution_ = state["resolution"]
    model.normalization_error_ = state["normalization_error"]
    model.stop_reason_ = check_choice("stop_reason", state["stop_reason"], StopReason)
    model._saved_term_gains = state["term_gains"]
    model._training_rows = None if rows is None else RowSample(**rows)


def migrate_format_1(attributes: State) -> State:
    """Convert the attributes in a format 1 file to the values of `DENSITY_FIELDS`."""
    return {
        "members": [_migrate_member(member["_state"]) for member in attributes["estimators_"]],
        "path": attributes["path_"],
        "outliers": attributes["outliers_"],
        "resolution": attributes["resolution_"],
        "normalization_error": attributes["normalization_error_"],
        "stop_reason": attributes["stop_reason_"],
        "training_rows": {
            "values": attributes["_rows"],
            "weights": attributes["_row_weights"],
            "is_outlier": attributes["_row_is_outlier"],
        },
    }


def _migrate_member(state: State) -> State:
    origins, steps, lengths = state["grids"].T
    has_factors = state["start"] is not None
    return {
        "center": state["center"],
        "scale": state["scale"],
        "whitening": state["weights"],
        "directions": state["directions"],
        "curve_origins": origins,
        "curve_steps": steps,
        "curve_lengths": lengths.astype(np.int64),
        "curve_coefficients": state["curves"],
        "radial_map": None if has_factors else state["tail"],
        "start": state["start"],
        "log_integrals": state["log_masses"] if has_factors else None,
    }


def _check_member(member: State) -> None:
    for name, values in member.items():
        if isinstance(values, np.ndarray) and not np.isfinite(values).all():
            raise ValueError(f"members.{name} must be finite")
    for name in ("scale", "curve_steps"):
        if (member[name] <= 0).any():
            raise ValueError(f"members.{name} must be positive")
    if not np.linalg.slogdet(member["whitening"]).sign:
        raise ValueError("members.whitening is singular")
    rank, column_count = member["directions"].shape[1], len(member["center"])
    if not 1 <= rank <= column_count:
        raise ValueError(f"members.directions has {rank} columns; expected 1 to {column_count}")
    if not np.allclose(np.hypot.reduce(member["directions"], axis=1), 1):
        raise ValueError("members.directions must have unit rows")
    lengths, total_length = member["curve_lengths"].tolist(), len(member["curve_coefficients"])
    if sum(lengths) != total_length or any(length < MIN_CURVE_LENGTH for length in lengths):
        raise ValueError(
            f"members.curve_lengths must each be at least {MIN_CURVE_LENGTH},"
            f" and sum to {total_length}"
        )
    _check_model_form(member)
    for bound_map in member["bound_maps"] or []:
        _check_bound_map(bound_map, column_count)
    if member["mixture"] is not None:
        _check_mixture(member["mixture"])


def _check_bound_map(bound_map: State, column_count: int) -> None:
    if not 0 <= bound_map["column"] < column_count:
        raise ValueError(f"members.bound_maps.column must be in [0, {column_count})")
    is_finite = np.isfinite(list(bound_map.values())).all()
    if not (is_finite and bound_map["softness"] != 0 and bound_map["min_position"] > 0):
        raise ValueError(
            "members.bound_maps must be finite, with softness != 0 and min_position > 0"
        )


def _check_mixture(components: list[State]) -> None:
    weights = [component["weight"] for component in components]
    if not (np.isclose(sum(weights), 1) and min(weights) > 0):
        raise ValueError("members.mixture.weight must be positive and sum to 1")
    for component in components:
        matrix = component["whitening"]
        if not (np.isfinite(matrix).all() and np.isfinite(component["mean"]).all()):
            raise ValueError("members.mixture must be finite")
        if np.triu(matrix, 1).any() or matrix.diagonal().min() <= 0:
            raise ValueError(
                "members.mixture.whitening must be lower triangular, with diagonal > 0"
            )


def _check_model_form(member: State) -> None:
    radial_map, start = member["radial_map"], member["start"]
    if (radial_map is None) == (start is None):
        raise ValueError("a member must have exactly one of radial_map and start")
    if start is None:
        contraction, scale = radial_map
        if contraction < 0 or scale <= 0:
            raise ValueError(f"members.radial_map is {radial_map}; expected c >= 0 and s > 0")
    else:
        check_choice("members.start", start, Start)
        stage_count = len(member["directions"]) + 1
        if np.shape(member["log_integrals"]) != (stage_count,):
            raise ValueError(f"members.log_integrals must have {stage_count} values")


def _check_rows(rows: State) -> None:
    if not np.isfinite(rows["values"]).all():
        raise ValueError("training_rows.values must be finite")
    if not (np.isfinite(rows["weights"]) & (rows["weights"] > 0)).all():
        raise ValueError("training_rows.weights must be positive and finite")
    if rows["is_outlier"].all():
        raise ValueError("training_rows must have a row that is not an outlier")


DENSITY_FORMAT = ModelFormat(
    PursuitDensity, DENSITY_FIELDS, export_state, import_state, migrate_format_1
)
