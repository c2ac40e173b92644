"""Model format 2 for the outlier detector."""

from typing import TYPE_CHECKING

import numpy as np

from projpursuit._core.outliers import compute_cutoff
from projpursuit._saving.fields import Field, ModelFormat, State
from projpursuit.robust._detector import OutlierDetector

if TYPE_CHECKING:
    from projpursuit._core.outliers import _Calibration

CALIBRATION_FIELDS = {
    "distribution": Field("text", (), "`hotelling`, `wilson_hilferty` or `empirical`."),
    "parameters": Field(
        "float",
        ("parameters",),
        "Respectively: the rank and the row count; the mean and the standard deviation of the"
        " distance to the power 2/3; the distances exceeded at the levels `2**(-1 - i / 3)`.",
    ),
}


def check_calibration(calibration: "_Calibration") -> None:
    """Raise `ValueError` unless `calibration` gives a cutoff."""
    compute_cutoff(calibration, 0.025)


def _create_scaling_field(description: str, length: str | int = "columns") -> Field:
    fields = {
        "centers": Field("float", (length,), "What is subtracted."),
        "scales": Field("float", (length,), "The positive divisors."),
    }
    return Field("record", (), description, fields=fields)


_COMPONENT_FIELDS = {
    "center": Field("float", ("rank",), "Its center, along the axes."),
    "whitening_matrix": Field("float", ("rank", "rank"), "Whitens its scatter."),
    "penalty": Field("float", (), "Added to `ln(4 + squared distance)`."),
}
_MIXTURE_FIELDS = {
    "components": Field("record", ("components",), "Its components.", fields=_COMPONENT_FIELDS)
}
_ENSEMBLE_FIELDS = {
    "axes": Field(
        "float", ("rank", "columns"), "Orthonormal axes; the columns if absent.", optional=True
    ),
    "residual_precision": Field("float", (), "The inverse variance orthogonal to the axes."),
    "mixtures": Field("record", ("mixtures",), "Its mixtures.", fields=_MIXTURE_FIELDS),
}
_STATE_FIELDS = {
    "scaling": _create_scaling_field("From the table's units to standardized columns."),
    "compression_input": _create_scaling_field("From those to the argument of `asinh`."),
    "compression_output": _create_scaling_field("From its value to compressed columns."),
    "ellipsoid": Field("record", (), "In standardized columns.", fields=_ENSEMBLE_FIELDS),
    "mixtures": Field("record", (), "In compressed columns.", fields=_ENSEMBLE_FIELDS),
    "prototype_weights": Field("float", ("columns",), "The factor of each standardized column."),
    "prototype_sets": Field(
        "record",
        ("sets",),
        "Sets of prototypes.",
        fields={"prototypes": Field("float", ("prototypes", "columns"), "Means of nearby rows.")},
    ),
    "score_scaling": _create_scaling_field("Puts the three members' scores on one scale.", 3),
}
_FIELDS = _STATE_FIELDS | {
    "calibration": Field(
        "record", (), "The outlyingness of new clean rows.", fields=CALIBRATION_FIELDS
    ),
    "outliers": Field("bool", ("rows",), "`outliers_`: one flag for each training row."),
    "plot_data": Field(
        "record",
        (),
        "The training rows that `plot` draws.",
        fields={
            "rows": Field("int", ("plot_rows",), "Their indices."),
            "outlyingness": Field("float", ("plot_rows",), "Their `outlyingness`."),
        },
        holds_rows=True,
    ),
}


def _export_state(model: OutlierDetector) -> State:
    state = model._state | {"calibration": model._calibration, "outliers": model.outliers_}
    if model._plot_data is not None:
        state["plot_data"] = dict(zip(("rows", "outlyingness"), model._plot_data, strict=True))
    return state


def _check_ensemble(name: str, ensemble: State, column_count: int) -> None:
    rank = column_count if ensemble["axes"] is None else len(ensemble["axes"])
    ranks = [{len(c["center"]) for c in mixture["components"]} for mixture in ensemble["mixtures"]]
    if not rank or not ranks or any(mixture_ranks != {rank} for mixture_ranks in ranks):
        raise ValueError(f"every mixture of {name} must have components of rank {rank}")


def _import_state(model: OutlierDetector, state: State) -> None:
    for name in "scaling", "compression_input", "compression_output", "score_scaling":
        if not np.all(state[name]["scales"] > 0):
            raise ValueError(f"the scales of {name} must be positive")
    for name in "ellipsoid", "mixtures":
        _check_ensemble(name, state[name], len(state["prototype_weights"]))
    if not min((len(record["prototypes"]) for record in state["prototype_sets"]), default=0):
        raise ValueError("prototype_sets and each of its sets must not be empty")
    check_calibration(state["calibration"])
    model._state = {name: state[name] for name in _STATE_FIELDS}
    model._calibration, model.outliers_ = state["calibration"], state["outliers"]
    plot_data = state["plot_data"]
    model._plot_data = plot_data and (plot_data["rows"], plot_data["outlyingness"])


DETECTOR_FORMAT = ModelFormat(OutlierDetector, _FIELDS, _export_state, _import_state, None)
