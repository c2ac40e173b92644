"""Model format 2 for StahelDonoho and RobustPCA.

"Scaled columns" are `(X - column_centers) / column_scales`.
"""

import warnings
from typing import Any

import numpy as np

from projpursuit._core import outliers as core
from projpursuit._runtime import Run
from projpursuit._saving.fields import Field, ModelFormat, State
from projpursuit.robust._detector_format import CALIBRATION_FIELDS, check_calibration
from projpursuit.robust._format import (
    _OUTLIERS_FIELD,
    _export_attributes,
    _import_attributes,
    _require,
)
from projpursuit.robust._pca import RobustPCA
from projpursuit.robust._stahel_donoho import StahelDonoho

# The extension packs the index of a direction into 14 bits.
MAX_DIRECTION_COUNT = 2**14 - 1

_DIRECTION_FIELDS = {
    "directions": Field("float", ("directions", "columns"), "Directions in scaled columns."),
    "spreads": Field(
        "float", ("directions", 3), "The median, the lower scale and the upper scale along each."
    ),
}
_SCORER_FIELDS = {
    "column_centers": Field("float", ("columns",), "The center of each column."),
    "column_scales": Field("float", ("columns",), "A positive scale of each column."),
    "location": Field("float", ("columns",), "The final location, in scaled columns."),
    "whitening_matrix": Field(
        "float", ("rank", "columns"), "Whitens the final scatter plus `variance_floors`."
    ),
    "inlier_center": Field("float", ("columns",), "The mean of the inliers before pruning."),
    "inlier_whitening_matrix": Field(
        "float", ("inlier_rank", "columns"), "Whitens the scatter of those inliers."
    ),
    "variance_floors": Field("float", ("columns",), "The variance added to each scaled column."),
    "skew_adjusted": Field("bool", (), "The value of the option at the time of the fit."),
}
_STAHEL_DONOHO_ATTRIBUTES = (
    "location",
    "covariance",
    "raw_location",
    "raw_covariance",
    "deepest_point",
    "outliers",
)
_STAHEL_DONOHO_FIELDS = {
    "location": Field("float", ("columns",), "`location_`."),
    "covariance": Field("float", ("columns", "columns"), "`covariance_`."),
    "raw_location": Field("float", ("columns",), "`raw_location_`."),
    "raw_covariance": Field("float", ("columns", "columns"), "`raw_covariance_`."),
    "deepest_point": Field("float", ("columns",), "`deepest_point_`."),
    "offset": Field("float", (), "`offset_`, which is fixed if there is no `calibration`."),
    "calibration": Field(
        "record",
        (),
        "The square root of minus `score_samples`, for new clean rows. Format 1 has none.",
        fields=CALIBRATION_FIELDS,
        optional=True,
    ),
    "outliers": _OUTLIERS_FIELD,
    "scoring": Field("record", (), "What scores new rows.", fields=_SCORER_FIELDS),
    "reference": Field(
        "record",
        (),
        "What gives the outlyingness of a model from format 1. Its directions pass through rows.",
        fields={
            "points": Field(
                "float", ("columns", "reference_rows"), "The reference rows, in scaled columns."
            ),
            **_DIRECTION_FIELDS,
        },
        holds_rows=True,
    ),
    "reference_summary": Field(
        "record",
        (),
        "What gives the outlyingness without `reference`: directions that depend on no single row"
        " and have unit length after whitening, with rounded spreads.",
        fields=_DIRECTION_FIELDS,
        optional=True,
    ),
    "plot_data": Field(
        "record",
        (),
        "The training rows that `plot` draws.",
        fields={
            "rows": Field("int", ("plot_rows",), "Their indices."),
            "squared_distances": Field("float", ("plot_rows",), "Minus their `score_samples`."),
        },
        holds_rows=True,
    ),
}


def _create_stahel_donoho_state(attributes: State, scorer: State, plot_data: Any) -> State:  # noqa: ANN401
    state = _export_attributes(attributes, _STAHEL_DONOHO_ATTRIBUTES)
    state["scoring"] = {name: scorer[name] for name in _SCORER_FIELDS}
    if scorer["reference"] is not None:
        directions = {name: scorer[name] for name in _DIRECTION_FIELDS}
        state["reference"] = {"points": scorer["reference"], **directions}
    if plot_data is not None:
        state["plot_data"] = {"rows": plot_data[0], "squared_distances": plot_data[1]}
    return state


def _export_stahel_donoho(model: StahelDonoho) -> State:
    state = _create_stahel_donoho_state(vars(model), dict(model._scorer), model._plot_data)
    with Run(model.n_threads, False, "save") as run:
        directions, spreads = core.summarize_reference(model._scorer, run)
    return state | {
        "reference_summary": {"directions": directions, "spreads": spreads},
        "calibration": model._calibration,
        "offset": model.offset_,
    }


def _import_stahel_donoho(model: StahelDonoho, state: State) -> None:
    scales = state["reference"] or state["reference_summary"]
    _require(scales, "one of reference and reference_summary is required")
    scorer = state["scoring"] | {name: scales[name] for name in _DIRECTION_FIELDS}
    scorer["reference"] = scales.get("points")
    for name, array in scorer.items():
        _require(np.size(array) > 0, f"{name} is empty")
    _require(
        len(scales["spreads"]) <= MAX_DIRECTION_COUNT,
        f"there are {len(scales['spreads'])} directions; the limit is {MAX_DIRECTION_COUNT}",
    )
    _require((scales["spreads"][:, 1:] > 0).all(), "the scales in spreads must be positive")
    _require((scorer["column_scales"] > 0).all(), "column_scales must be positive")
    _import_attributes(model, state, _STAHEL_DONOHO_ATTRIBUTES)
    model._scorer, model._plot_data = scorer, None
    if (plot_data := state["plot_data"]) is not None:
        model._plot_data = plot_data["rows"], plot_data["squared_distances"]
    model._calibration, model._fixed_offset = state["calibration"], state["offset"]
    if model._calibration is not None:
        check_calibration(model._calibration)
    elif scorer["reference"] is None:
        warnings.warn(
            "this StahelDonoho was fitted by version 0.1 and saved again without its training rows,"
            " so its outlyingness is approximate; refit it, or save it with"
            " include_training_rows=True",
            UserWarning,
            stacklevel=5,
        )


_FORMAT_1_SCORER_NAMES = {
    "origin": "column_centers",
    "unit": "column_scales",
    "whitener": "whitening_matrix",
    "bulk_center": "inlier_center",
    "bulk_whitener": "inlier_whitening_matrix",
    "floors": "variance_floors",
}


def _migrate_stahel_donoho(attributes: State) -> State:
    items = attributes["_scorer"].items()
    scorer = {_FORMAT_1_SCORER_NAMES.get(name, name): value for name, value in items}
    state = _create_stahel_donoho_state(attributes, scorer, attributes["_shown"])
    return state | {"offset": attributes["offset_"]}


STAHEL_DONOHO_FORMAT = ModelFormat(
    StahelDonoho,
    _STAHEL_DONOHO_FIELDS,
    _export_stahel_donoho,
    _import_stahel_donoho,
    _migrate_stahel_donoho,
)


_PCA_FIELDS = {
    "center": Field("float", ("columns",), "`center_`."),
    "components": Field("float", ("components", "columns"), "`components_`."),
    "loadings": Field("float", ("components", "columns"), "`loadings_`."),
    "scales": Field("float", ("components",), "`scales_`."),
    "score_cutoff": Field("float", (), "`score_cutoff_`, fixed if there is no `calibration`."),
    "orthogonal_cutoff": Field("float", (), "`orthogonal_cutoff_`, likewise."),
    "column_units": Field("float", ("columns",), "`column_units_`.", optional=True),
    "explained_variance_ratio": Field(
        "float", ("components",), "`explained_variance_ratio_`.", optional=True
    ),
    "calibration": Field(
        "record",
        (),
        "The distances of new clean rows. Format 1 has none.",
        fields={
            "score": Field("record", (), "The score distance.", fields=CALIBRATION_FIELDS),
            "orthogonal": Field("record", (), "The other distance.", fields=CALIBRATION_FIELDS),
            "score_fraction": Field("float", (), "The first one's fraction of `level`."),
            "orthogonal_fraction": Field("float", (), "The second one's."),
        },
        optional=True,
    ),
    "outliers": _OUTLIERS_FIELD,
    "plot_distances": Field(
        "float",
        (2, "plot_rows"),
        "The score and the orthogonal distances of the training rows that `plot` draws.",
        holds_rows=True,
    ),
}
_PCA_ATTRIBUTES = ("center", "components", "loadings", "scales", "outliers")
_PCA_CUTOFFS = ("score_cutoff", "orthogonal_cutoff")


def _export_pca(model: RobustPCA) -> State:
    names = (*_PCA_ATTRIBUTES, "column_units", "explained_variance_ratio")
    state = _export_attributes(vars(model), names)
    state |= dict(zip(_PCA_CUTOFFS, model._compute_cutoffs(), strict=True))
    return state | {"calibration": model._calibration, "plot_distances": model._plot_distances}


def _import_pca(model: RobustPCA, state: State) -> None:
    _require(len(state["components"]) > 0, "components is empty")
    _require((state["scales"] >= 0).all(), "scales must be non-negative")
    _import_attributes(model, state, _PCA_ATTRIBUTES)
    units, ratios = state["column_units"], state["explained_variance_ratio"]
    model.column_units_ = np.ones_like(model.center_) if units is None else units
    _require((model.column_units_ > 0).all(), "column_units must be positive")
    unknown_ratios = np.full_like(model.scales_, np.nan)
    model.explained_variance_ratio_ = unknown_ratios if ratios is None else ratios
    if (calibration := state["calibration"]) is not None:
        for name in "score", "orthogonal":
            check_calibration(calibration[name])
            _require(0 < calibration[f"{name}_fraction"] <= 1, f"{name}_fraction must be in (0, 1]")
    model._calibration, model._plot_distances = calibration, state["plot_distances"]
    model._fixed_cutoffs = state["score_cutoff"], state["orthogonal_cutoff"]


def _migrate_pca(attributes: State) -> State:
    state = _export_attributes(attributes, (*_PCA_ATTRIBUTES, *_PCA_CUTOFFS))
    return state | {"plot_distances": attributes["_shown_distances"]}


ROBUST_PCA_FORMAT = ModelFormat(RobustPCA, _PCA_FIELDS, _export_pca, _import_pca, _migrate_pca)
