"""The saved fields of a regressor's interval models."""

import numpy as np

from projpursuit._saving.fields import Field, State
from projpursuit.regression._intervals import PROBABILITIES, IntervalModel
from projpursuit.regression._results import RidgeSum

_SCALE_MODEL_FIELDS = {
    "center": Field("float", ("width",), "The means of the encoded columns and the prediction."),
    "intercept": Field("float", (1,), "The constant."),
    "directions": Field("float", ("scale_terms", "width"), "The directions of its terms."),
    "knot_ranges": Field("float", ("scale_terms", 2), "The first and last of the uniform knots."),
    "coefficients": Field("float", ("scale_terms", "size"), "Cubic B-spline coefficients."),
    "loadings": Field("float", ("scale_terms", 1), "Each term's factor."),
}
_INTERVAL_FIELDS = {
    "row_count": Field("int", (), "The number of held-out errors."),
    "scale_models": Field(
        "record",
        (2,),
        "Sums of ridge terms whose mean is the log scale.",
        fields=_SCALE_MODEL_FIELDS,
    ),
    "log_scale_range": Field("float", (2,), "The range that the log scale is clipped to."),
    "bin_centers": Field("float", ("bins",), "The median prediction of each bin."),
    "quantiles": Field(
        "float",
        ("bins", len(PROBABILITIES)),
        f"The quantiles of error over scale at {', '.join(f'{p:g}' for p in PROBABILITIES)}.",
    ),
    "lower_bound": Field("float", (), "The least value of an interval's end."),
}
INTERVAL_MODELS_FIELD = Field(
    "record",
    ("responses",),
    "Each response's intervals of varying width, in place of `error_quantiles`.",
    optional=True,
    fields=_INTERVAL_FIELDS,
)


def export_interval_model(model: IntervalModel) -> State:
    """Return the values of one record of `INTERVAL_MODELS_FIELD`."""
    sums = [{name: getattr(s, name) for name in _SCALE_MODEL_FIELDS} for s in model.scale_models]
    return {name: getattr(model, name) for name in _INTERVAL_FIELDS} | {"scale_models": sums}


def import_interval_model(record: State, column_count: int) -> IntervalModel:
    """Create an interval model for `column_count` encoded columns from a validated record."""
    sums = tuple(RidgeSum(**fields) for fields in record["scale_models"])
    for ridge_sum in sums:
        has_splines = (
            ridge_sum.coefficients.shape[1] >= 4 and (np.diff(ridge_sum.knot_ranges) > 0).all()
        )
        if len(ridge_sum.center) != column_count + 1 or not has_splines:
            raise ValueError(
                "the field interval_models.scale_models must hold splines of the columns"
            )
    converted: State = {"scale_models": sums}
    return IntervalModel(**record | converted)
