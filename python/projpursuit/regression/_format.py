"""The saved state of `PursuitRegressor` and `PursuitClassifier`."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from projpursuit._input import Schema
from projpursuit._options import check_integer, check_number
from projpursuit._saving.fields import Field, ModelFormat, State
from projpursuit.regression._classifier import PursuitClassifier
from projpursuit.regression._conformal import ErrorQuantiles
from projpursuit.regression._fitting import TrainingRows
from projpursuit.regression._interval_format import (
    INTERVAL_MODELS_FIELD,
    export_interval_model,
    import_interval_model,
)
from projpursuit.regression._losses import select_loss
from projpursuit.regression._model import RidgeModel
from projpursuit.regression._options import FitOptions, check_fit_options
from projpursuit.regression._regressor import PursuitRegressor
from projpursuit.regression._results import FitResult, Member, normalize_importances
from projpursuit.smooth._options import create_smoother

# A cubic spline of one segment.
MIN_SPLINE_SIZE = 4

# A path holds a model of each size 0, 1, ..., steps - 1. Their terms are concatenated in that
# order, so `path_terms` is steps * (steps - 1) / 2. In a nested path, where the model of size m is
# the first m terms, each term is stored once and `path_terms` is steps - 1.
MEMBER_FIELDS = {
    "term_count": Field("int", (), "The selected number of terms: an index into the path."),
    "round_count": Field("int", (), "The number of rounds of the last fit."),
    "converged": Field("bool", (), "Whether the last fit met its tolerance."),
    "intercepts": Field("float", ("steps", "outputs"), "The intercept of each model of the path."),
    "directions": Field("float", ("path_terms", "columns"), "Directions on the encoded columns."),
    "knot_ranges": Field("float", ("path_terms", 2), "The first and last of the uniform knots."),
    "coefficients": Field("float", ("path_terms", "spline"), "Cubic B-spline coefficients."),
    "loadings": Field("float", ("path_terms", "outputs"), "Each term's factor in each output."),
    "training_losses": Field("float", ("steps",), "Mean log loss, or half the squared error."),
    "held_out_losses": Field("float", ("steps",), "The same on held-out rows, or NaN."),
    "term_importances": Field("float", ("terms",), "The standard deviation of each selected term."),
    "column_importances": Field("float", ("columns",), "The root mean square slopes."),
}
FIT_OPTION_FIELDS = {
    "is_logistic": Field("bool", (), "Whether the outputs are logits."),
    "n_terms": Field("int", (), "The fixed number of terms, if any.", optional=True),
    "max_terms": Field("int", (), "`max_terms`."),
    "smoother": Field("text", (), "`smoother`."),
    "span": Field("float", (), "The fixed span, if any.", optional=True),
    "bass": Field("float", (), "`bass`."),
    "df": Field("float", (), "The fixed degrees of freedom, if any.", optional=True),
    "optimizer": Field("text", (), "`optimizer`, with `auto` resolved."),
    "backfit": Field("text", (), "`backfit`."),
    "huber_threshold": Field("float", (), "Set if rows were reweighted.", optional=True),
    "tweedie_power": Field("float", (), "Set if the outputs are log means.", optional=True),
    "quantile": Field("float", (), "The level of a quantile loss.", optional=True),
    "monotonic_signs": Field("int", ("columns",), "1, -1 or 0 for each column.", optional=True),
    "seed": Field("int", (), "The seed that `random_state` gave."),
    "response_weights": Field("float", ("outputs",), "`response_weights`.", optional=True),
    "directions": Field("float", ("fixed", "columns"), "The fixed directions.", optional=True),
}
RIDGE_MODEL_FIELDS = {
    "center": Field("float", ("columns",), "`center_`: the column means."),
    "scale": Field("float", ("columns",), "The column standard deviations."),
    "outlier_count": Field("int", (), "`n_wild_rows_`."),
    "input_importances": Field("float", ("inputs",), "`feature_importances_`.", optional=True),
    "members": Field("record", ("members",), "The models to average.", fields=MEMBER_FIELDS),
    "fit_options": Field(
        "record", (), "The options in effect in `fit`, for refits.", fields=FIT_OPTION_FIELDS
    ),
    "training_rows": Field(
        "record",
        (),
        "The sample of training rows for plots and refits.",
        holds_rows=True,
        fields={
            "x": Field("float", ("rows", "columns"), "The encoded columns."),
            "y": Field("float", ("rows", "outputs"), "The responses or class indicators."),
            "weights": Field("float", ("rows",), "`sample_weight`.", optional=True),
            "groups": Field("int", ("rows",), "The index of each row's group.", optional=True),
            "offset": Field("float", ("rows",), "`offset`.", optional=True),
        },
    ),
}
REGRESSOR_FIELDS = RIDGE_MODEL_FIELDS | {
    "has_vector_response": Field("bool", (), "Whether `y` was one-dimensional."),
    "response_columns": Field(
        "record",
        (),
        "The columns of `y`, if it was a table.",
        optional=True,
        fields={
            "names": Field("text", ("outputs",), "Their names, or `x0`, `x1`, ... for an array."),
            "named": Field("bool", (), "Whether they had names."),
        },
    ),
    "error_quantiles": Field(
        "record",
        (),
        "Selected order statistics of the absolute held-out errors, for intervals.",
        optional=True,
        fields={
            "row_count": Field("int", (), "The number of errors."),
            "ranks": Field("int", ("quantiles",), "Increasing ranks, from 1 up to `row_count`."),
            "values": Field("float", ("quantiles", "outputs"), "The error of each rank."),
        },
    ),
    "interval_models": INTERVAL_MODELS_FIELD,
    "sorted_errors": Field(
        "float", ("errors", "responses"), "All absolute held-out errors.", holds_rows=True
    ),
}
CLASSIFIER_FIELDS = RIDGE_MODEL_FIELDS | {
    "classes": Field("label", ("classes",), "`classes_`."),
    "priors": Field("float", ("classes",), "`priors_`."),
    "prior_ratios": Field("float", ("classes",), "Each prior over its training frequency."),
    "costs": Field("float", ("classes", "classes"), "`cost_matrix`.", optional=True),
}
# The attributes of a member that have another name in format 1.
_FORMAT_1_MEMBER_NAMES = {"term_count": "size", "round_count": "rounds", "knot_ranges": "ends"}


def _check_field(is_valid: object, field_name: str, requirement: str) -> None:
    if not is_valid:
        raise ValueError(f"the field {field_name} must {requirement}")


def _export_fit_options(options: FitOptions) -> State:
    return {
        "is_logistic": options.is_logistic,
        "n_terms": options.n_terms,
        "max_terms": options.max_terms,
        "smoother": options.smoother.name,
        "span": options.smoother.span,
        "bass": options.smoother.bass,
        "df": options.smoother.df,
        "optimizer": options.optimizer,
        "backfit": options.backfit,
        "huber_threshold": options.huber_threshold,
        "tweedie_power": options.tweedie_power,
        "quantile": options.quantile,
        "monotonic_signs": options.monotonic_signs and np.array(options.monotonic_signs),
        "seed": options.seed,
        "response_weights": options.response_weights,
        "directions": options.directions,
    }


def _import_fit_options(state: State, member_count: int, output_count: int) -> FitOptions:
    state = state | {name: "auto" for name in ("n_terms", "span", "df") if state[name] is None}
    if (threshold := state["huber_threshold"]) is not None:
        check_number("huber_threshold", threshold, 0, exclusive=True)
    if (weights := state["response_weights"]) is not None:
        is_valid = len(weights) == output_count and (np.isfinite(weights) & (weights > 0)).all()
        _check_field(is_valid, "fit_options.response_weights", "be positive, one for each output")
    if (directions := state["directions"]) is not None:
        _check_field(np.isfinite(directions).all(), "fit_options.directions", "be finite")
    options = check_fit_options(
        n_terms=state["n_terms"],
        max_terms=state["max_terms"],
        n_estimators=member_count,
        smoother=create_smoother(
            state["smoother"], span=state["span"], bass=state["bass"], df=state["df"]
        ),
        optimizer=state["optimizer"],
        backfit=state["backfit"],
        seed=check_integer("seed", state["seed"], 0, 2**64 - 1),
        is_logistic=state["is_logistic"],
        huber_threshold=threshold,
    )
    if (power := state["tweedie_power"]) is not None:
        options = select_loss(options, "tweedie", power, 0.5)
    elif (level := state["quantile"]) is not None:
        options = select_loss(options, "quantile", 1.5, level)
    if (signs := state["monotonic_signs"]) is not None:
        _check_field(
            np.isin(signs, (-1, 0, 1)).all(), "fit_options.monotonic_signs", "be 1, -1 or 0"
        )
        options = replace(options, monotonic_signs=tuple(signs.tolist()))
    return replace(options, response_weights=weights, directions=directions)


def _import_member(state: State) -> Member:
    member = Member(**{name: state[name] for name in MEMBER_FIELDS})
    step_count, output_count = member.intercepts.shape
    path_term_count, spline_size = member.coefficients.shape
    low, high = member.knot_ranges.T
    checks = {
        "intercepts": (output_count > 0, "have at least one output"),
        "term_count": (0 <= member.term_count < step_count, f"be from 0 to {step_count - 1}"),
        "directions": (
            member.is_nested or 2 * path_term_count == step_count * (step_count - 1),
            "have a row for each term of each step",
        ),
        "coefficients": (spline_size >= MIN_SPLINE_SIZE, f"have {MIN_SPLINE_SIZE} or more columns"),
        "knot_ranges": (
            np.isfinite(member.knot_ranges).all() and (low < high).all(),
            "be finite and increasing",
        ),
        "term_importances": (
            len(member.term_importances) == member.term_count,
            "have an entry for each selected term",
        ),
    }
    for name, (is_valid, requirement) in checks.items():
        _check_field(is_valid, f"members.{name}", requirement)
    return member


def _import_rows(state: State, output_count: int) -> TrainingRows:
    rows = TrainingRows(state["x"], state["y"], state["weights"], state["groups"], state["offset"])
    has_valid_shape = len(rows.y) > 0 and rows.y.shape[1] == output_count
    _check_field(has_valid_shape, "training_rows.y", f"have rows, and {output_count} columns")
    is_finite = all(np.isfinite(v).all() for v in (rows.x, rows.y, rows.offset) if v is not None)
    _check_field(is_finite, "training_rows", "be finite")
    if rows.weights is not None:
        is_positive = (np.isfinite(rows.weights) & (rows.weights > 0)).all()
        _check_field(is_positive, "training_rows.weights", "be finite and positive")
    return rows


def _export_ridge_model(model: RidgeModel) -> State:
    result, rows = model._result, model._rows
    return {
        "center": result.center,
        "scale": result.scale,
        "outlier_count": result.outlier_count,
        "input_importances": getattr(model, "feature_importances_", None),
        "members": [
            {name: getattr(member, name) for name in MEMBER_FIELDS} for member in result.members
        ],
        "fit_options": _export_fit_options(model._options),
        "training_rows": rows and vars(rows),
    }


def _import_ridge_model(model: RidgeModel, state: State) -> None:
    members = tuple(map(_import_member, state["members"]))
    shapes = {(member.intercepts.shape, member.coefficients.shape) for member in members}
    _check_field(len(shapes) == 1, "members", "hold one or more paths of equal shape")
    output_count = members[0].intercepts.shape[1]
    options = _import_fit_options(state["fit_options"], len(members), output_count)
    rows = state["training_rows"]
    model._rows = None if rows is None else _import_rows(rows, output_count)
    result = FitResult(state["center"], state["scale"], members, state["outlier_count"])
    model._store_result(result, options)
    model._input_importances = state["input_importances"]


def _migrate_ridge_model(attributes: State) -> State:
    result, settings = attributes["_fit"], attributes["_settings"]
    smoother = settings["smoother"]
    options = settings | smoother
    options |= {
        "smoother": smoother["name"],
        "is_logistic": settings["logistic"],
        "huber_threshold": settings["huber"],
    }
    # Format 1 added the root mean square slopes of each input's columns.
    slopes = np.mean([member["column_importances"] for member in result["members"]], axis=0)
    widths = [1 if levels is None else len(levels) for levels in attributes["_schema"]["levels"]]
    importances = np.add.reduceat(normalize_importances(slopes), np.cumsum([0, *widths[:-1]]))
    return {
        "input_importances": importances,
        "center": result["center"],
        "scale": result["scale"],
        "outlier_count": result["n_wild_rows"],
        "members": [
            {name: member[_FORMAT_1_MEMBER_NAMES.get(name, name)] for name in MEMBER_FIELDS}
            for member in result["members"]
        ],
        "fit_options": {name: options.get(name) for name in FIT_OPTION_FIELDS},
        "training_rows": attributes["_rows"],
    }


def _export_regressor(model: PursuitRegressor) -> State:
    state = _export_ridge_model(model) | {"has_vector_response": model._has_vector_response}
    if (schema := model._response_schema) is not None:
        state["response_columns"] = {"names": schema.inputs, "named": schema.named}
    # Intervals may be unavailable, as when a fold is constant along a fixed direction. The model is
    # then saved without them, and `predict_interval` reports the reason.
    with suppress(ValueError):
        model._estimate_errors()
    if isinstance(errors := model._errors, list):
        state["interval_models"] = list(map(export_interval_model, errors))
    elif errors is not None:
        summary = errors.summarize()
        state["error_quantiles"] = {
            "row_count": summary.row_count,
            "ranks": summary.ranks,
            "values": summary.values,
        }
        state["sorted_errors"] = errors.values if errors.is_complete else None
    return state


def _import_errors(state: State, output_count: int) -> ErrorQuantiles | None:
    if state["sorted_errors"] is not None:
        field_name, errors = "sorted_errors", ErrorQuantiles.from_errors(state["sorted_errors"])
    elif state["error_quantiles"] is not None:
        field_name, errors = "error_quantiles", ErrorQuantiles(**state["error_quantiles"])
    else:
        return None
    ranks = np.concatenate([[0], errors.ranks])
    has_valid_ranks = (ranks[1:] > ranks[:-1]).all() and ranks[-1] == errors.row_count
    _check_field(has_valid_ranks, field_name, "have increasing ranks that end at row_count")
    _check_field(errors.values.shape[1] == output_count, field_name, f"have {output_count} columns")
    return errors


def _import_regressor(model: PursuitRegressor, state: State) -> None:
    _import_ridge_model(model, state)
    output_count, is_vector = len(model.intercept_), state["has_vector_response"]
    _check_field(not model._options.is_logistic, "fit_options.is_logistic", "be false")
    _check_field(output_count == 1 or not is_vector, "has_vector_response", "match the outputs")
    model._has_vector_response, model._response_schema = is_vector, None
    if (columns := state["response_columns"]) is not None:
        names = tuple(columns["names"])
        _check_field(len(names) == output_count, "response_columns", "match the outputs")
        model._response_schema = Schema(names, columns["named"])
    model._errors = _import_errors(state, output_count)
    if (records := state["interval_models"]) is not None:
        _check_field(len(records) == output_count, "interval_models", "match the outputs")
        model._errors = [import_interval_model(record, len(model.center_)) for record in records]


def _migrate_regressor(attributes: State) -> State:
    return _migrate_ridge_model(attributes) | {
        "has_vector_response": attributes["_flat"],
        "sorted_errors": attributes["_errors"],
    }


def _export_classifier(model: PursuitClassifier) -> State:
    return _export_ridge_model(model) | {
        "classes": model.classes_,
        "priors": model.priors_,
        "prior_ratios": model._prior_ratios,
        "costs": model._costs,
    }


def _import_classifier(model: PursuitClassifier, state: State) -> None:
    _import_ridge_model(model, state)
    output_count, ratios = len(model.intercept_), state["prior_ratios"]
    class_count = max(output_count, 2)
    has_valid_count = len(state["classes"]) == class_count and output_count != 2
    _check_field(has_valid_count, "classes", f"match the {output_count} outputs")
    has_valid_ratios = (np.isfinite(ratios) & (ratios >= 0)).all() and ratios.any()
    _check_field(has_valid_ratios, "prior_ratios", "be finite, non-negative and not all 0")
    model.classes_, model.priors_ = state["classes"], state["priors"]
    model._prior_ratios, model._costs = ratios, state["costs"]


def _migrate_classifier(attributes: State) -> State:
    return _migrate_ridge_model(attributes) | {
        "classes": attributes["classes_"],
        "priors": attributes["priors_"],
        "prior_ratios": attributes["_prior_ratios"],
        "costs": attributes["_costs"],
    }


REGRESSOR_FORMAT = ModelFormat(
    PursuitRegressor, REGRESSOR_FIELDS, _export_regressor, _import_regressor, _migrate_regressor
)
CLASSIFIER_FORMAT = ModelFormat(
    PursuitClassifier,
    CLASSIFIER_FIELDS,
    _export_classifier,
    _import_classifier,
    _migrate_classifier,
)
