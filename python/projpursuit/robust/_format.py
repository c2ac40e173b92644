"""Model format 2 for the discriminant and for block pursuit."""

import math
from typing import Any

from projpursuit._saving.fields import Field, ModelFormat, State
from projpursuit.robust._blocks import BlockPursuit
from projpursuit.robust._discriminant import PursuitDiscriminant, list_class_pairs

_OUTLIERS_FIELD = Field("bool", ("rows",), "`outliers_`: one flag for each training row.")


def _require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _check_indices(indices: Any, length: int, name: str) -> None:  # noqa: ANN401
    _require(((indices >= 0) & (indices < length)).all(), f"{name} must be in [0, {length})")


def _export_attributes(attributes: State, names: tuple[str, ...]) -> State:
    """Return the fields that equal the public attribute of the same name."""
    return {name: attributes[f"{name}_"] for name in names}


def _import_attributes(model: object, state: State, names: tuple[str, ...]) -> None:
    vars(model).update({f"{name}_": state[name] for name in names})


_DISCRIMINANT_FIELDS = {
    "classes": Field("label", ("classes",), "`classes_`. There is a split for each pair of them."),
    "center": Field("float", ("columns",), "`center_`."),
    "components": Field("float", ("splits", "columns"), "`components_`."),
    "loadings": Field("float", ("splits", "columns"), "`loadings_`."),
    "thresholds": Field("float", ("splits",), "`thresholds_`."),
    "separations": Field("float", ("splits",), "`separations_`."),
    "plot_data": Field(
        "record",
        (),
        "The training rows that `plot` draws.",
        fields={
            "scores": Field(
                "float", ("plot_rows", "plot_splits"), "Their `transform`, for the first splits."
            ),
            "class_indices": Field("int", ("plot_rows",), "Their indices in `classes`."),
        },
        holds_rows=True,
    ),
}
_DISCRIMINANT_ATTRIBUTES = tuple(name for name in _DISCRIMINANT_FIELDS if name != "plot_data")


def _create_discriminant_state(attributes: State, plot_data: Any) -> State:  # noqa: ANN401
    state = _export_attributes(attributes, _DISCRIMINANT_ATTRIBUTES)
    if plot_data is not None:
        state["plot_data"] = {"scores": plot_data[0], "class_indices": plot_data[1]}
    return state


def _export_discriminant(model: PursuitDiscriminant) -> State:
    return _create_discriminant_state(vars(model), model._plot_data)


def _import_discriminant(model: PursuitDiscriminant, state: State) -> None:
    n_classes, n_splits = len(state["classes"]), len(state["thresholds"])
    _require(
        n_classes >= 2 and n_splits == math.comb(n_classes, 2),
        f"there are {n_splits} splits for {n_classes} classes; expected one for each pair",
    )
    _import_attributes(model, state, _DISCRIMINANT_ATTRIBUTES)
    model.pairs_, model._plot_data = list_class_pairs(n_classes), None
    if (plot_data := state["plot_data"]) is not None:
        _check_indices(plot_data["class_indices"], n_classes, "class_indices")
        _require(plot_data["scores"].shape[1] <= n_splits, f"scores has over {n_splits} columns")
        model._plot_data = plot_data["scores"], plot_data["class_indices"]


def _migrate_discriminant(attributes: State) -> State:
    plot_data = attributes["_shown_scores"], attributes["_shown_codes"]
    return _create_discriminant_state(attributes, plot_data)


DISCRIMINANT_FORMAT = ModelFormat(
    PursuitDiscriminant,
    _DISCRIMINANT_FIELDS,
    _export_discriminant,
    _import_discriminant,
    _migrate_discriminant,
)


_BLOCK_ATTRIBUTE_FIELDS = {
    "center": Field("float", ("columns",), "`center_`."),
    "components": Field("float", ("blocks", "columns"), "`components_`."),
    "loadings": Field("float", ("blocks", "columns"), "`loadings_`."),
    "links": Field("int", ("links", 2), "`links_`."),
    "dependences": Field("float", ("links",), "`dependences_`."),
    "stop_reason": Field("text", (), "`stop_reason_`."),
    "outliers": _OUTLIERS_FIELD,
}
_BLOCK_FIELDS = _BLOCK_ATTRIBUTE_FIELDS | {
    "block_names": Field("text", ("blocks",), "The name of each block."),
    "block_sizes": Field("int", ("blocks",), "The number of columns in each block."),
    "block_columns": Field("int", ("block_columns",), "The blocks' column indices, concatenated."),
    "plot_scores": Field(
        "float",
        ("plot_rows", "blocks"),
        "The `transform` of the training rows that `plot` draws.",
        holds_rows=True,
    ),
}
_BLOCK_ATTRIBUTES = tuple(_BLOCK_ATTRIBUTE_FIELDS)


def _export_blocks(model: BlockPursuit) -> State:
    return _export_attributes(vars(model), _BLOCK_ATTRIBUTES) | {
        "block_names": model._block_names,
        "block_sizes": model._block_sizes,
        "block_columns": model._block_columns,
        "plot_scores": model._plot_scores,
    }


def _import_blocks(model: BlockPursuit, state: State) -> None:
    sizes, columns = state["block_sizes"].tolist(), state["block_columns"]
    _require(
        min(sizes, default=0) > 0 and sum(sizes) == len(columns),
        f"block_sizes must be positive and sum to {len(columns)}",
    )
    _check_indices(columns, len(state["center"]), "block_columns")
    _check_indices(state["links"], len(sizes), "links")
    _require(
        state["stop_reason"] in ("converged", "evaluation_limit"),
        f"stop_reason is {state['stop_reason']!r}; expected 'converged' or 'evaluation_limit'",
    )
    _import_attributes(model, state, _BLOCK_ATTRIBUTES)
    model._block_names, model._plot_scores = state["block_names"], state["plot_scores"]
    model._block_sizes, model._block_columns = sizes, columns.tolist()


def _migrate_blocks(attributes: State) -> State:
    return _export_attributes(attributes, _BLOCK_ATTRIBUTES) | {
        "block_names": attributes["_block_names"],
        "block_sizes": attributes["_widths"],
        "block_columns": attributes["_used"],
        "plot_scores": attributes["_shown_scores"],
    }


BLOCK_PURSUIT_FORMAT = ModelFormat(
    BlockPursuit, _BLOCK_FIELDS, _export_blocks, _import_blocks, _migrate_blocks
)
