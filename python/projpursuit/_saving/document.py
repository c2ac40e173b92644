"""An estimator as the plain values of format 2, and the migration from format 1."""

import inspect
from typing import Any

from projpursuit._base import Estimator
from projpursuit._input import Schema
from projpursuit._preprocessing import Preprocessing
from projpursuit._preprocessing import _format as preprocessing_format
from projpursuit._saving.fields import Field, State, validate_state
from projpursuit._saving.registry import FORMAT_LOCATIONS, get_format

INPUT_FIELDS = preprocessing_format.PREPROCESSING_FIELDS | {
    "sample_rows": Field("int", ("sample",), "`sample_rows_`.", optional=True)
}


def export_model(model: Estimator, *, include_training_rows: bool) -> State:
    """Return the `model` entry of the header, before its values are encoded."""
    name = type(model).__name__
    if name not in FORMAT_LOCATIONS or get_format(name).estimator is not type(model):
        raise TypeError(f"{type(model).__qualname__} is a subclass, which a file cannot hold")
    document = {
        "estimator": name,
        "options": model.get_params(deep=False),
        "output_container": getattr(model, "_sklearn_output_config", {}).get("transform"),
        "metadata_requests": _export_metadata_requests(model),
        "input": None,
        "state": None,
    }
    if hasattr(model, "preprocessing_"):
        model_format = get_format(name)
        inputs = _export_inputs(model.preprocessing_, getattr(model, "sample_rows_", None))
        document["input"] = validate_state(inputs, INPUT_FIELDS, {})
        document["state"] = validate_state(
            model_format.export_state(model),
            model_format.fields,
            _get_dimensions(model._schema),
            include_rows=include_training_rows,
        )
    return document


def import_model(document: State) -> Estimator:
    """Validate what `export_model` returned, and create its estimator."""
    model_format = get_format(document["estimator"])
    model = model_format.estimator(**document["options"])
    if document["output_container"] is not None:
        model.set_output(transform=document["output_container"])
    if document["metadata_requests"]:
        _import_metadata_requests(model, document["metadata_requests"])
    if document["state"] is not None:
        inputs = validate_state(document["input"], INPUT_FIELDS, {})
        model._store_preprocessing(preprocessing_format.import_preprocessing(inputs))
        model.sample_rows_ = inputs["sample_rows"]
        state = validate_state(
            document["state"], model_format.fields, _get_dimensions(model._schema)
        )
        model_format.import_state(model, state)
    estimator: Estimator = model
    return estimator


def migrate_format_1(estimator_name: str, attributes: State) -> State:
    """Convert the attribute dump of format 1 to what `export_model` returns."""
    model_format = get_format(estimator_name)
    if model_format.migrate_format_1 is None:
        raise ValueError(f"format 1 has no {estimator_name}")
    option_names = inspect.signature(model_format.estimator).parameters
    attributes = attributes | {"missing": "error", "bounds": None, "column_transform": None}
    document = {
        "estimator": estimator_name,
        "options": {name: attributes[name] for name in option_names if name in attributes},
        "output_container": attributes.get("_sklearn_output_config", {}).get("transform"),
        "metadata_requests": {},
        "input": None,
        "state": None,
    }
    if "_schema" in attributes:
        preprocessing = preprocessing_format.migrate_format_1(
            attributes["_schema"], attributes.get("center_")
        )
        document["input"] = _export_inputs(preprocessing, attributes.get("sample_rows_"))
        document["state"] = model_format.migrate_format_1(attributes)
    return document


def _get_dimensions(schema: Schema) -> dict[str, int]:
    return {"inputs": len(schema.inputs), "columns": len(schema.names)}


def _export_inputs(preprocessing: Preprocessing, sample_rows: object) -> State:
    return preprocessing_format.export_preprocessing(preprocessing) | {"sample_rows": sample_rows}


def _export_metadata_requests(model: Any) -> State:  # noqa: ANN401
    """Return what `set_fit_request` and its like have set, by method and by parameter."""
    if not hasattr(model, "_metadata_request"):
        return {}
    routing = vars(model.get_metadata_routing()).items()
    return {name: dict(r.requests) for name, r in routing if getattr(r, "requests", None)}


def _import_metadata_requests(model: Any, requests: State) -> None:  # noqa: ANN401
    from sklearn import config_context

    with config_context(enable_metadata_routing=True):
        for method, aliases in requests.items():
            getattr(model, f"set_{method}_request")(**aliases)
