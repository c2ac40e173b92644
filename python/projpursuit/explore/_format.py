"""The saved form of `ProjectionPursuit`."""

import numpy as np

from projpursuit._options import check_choice
from projpursuit._plotting import sample_plot_rows
from projpursuit._saving.fields import Field, ModelFormat, State
from projpursuit.explore._estimator import ProjectionPursuit
from projpursuit.explore._relations import create_relation
from projpursuit.explore._results import StopReason, View, ViewKind

VIEW_FIELDS = {
    "components": Field("float", ("axes", "columns"), "The directions in the units of the data."),
    "loadings": Field("float", ("axes", "columns"), "The directions on standardized columns."),
    "index_value": Field("float", (), "The index of the whole view."),
    "component_values": Field("float", ("scored_axes",), "The index of every axis, or of none."),
    "n_starts": Field("int", (), "The number of starts that converged to the view."),
    "stop_reason": Field("text", (), "`converged` or `evaluation_limit`."),
    "kind": Field("text", (), "`groups`, `relation` or `outliers`.", optional=True),
}

RELATION_FIELDS = {
    "column": Field("int", (), "The index of the column on the left side."),
    "coefficients": Field("float", ("columns",), "The coefficient of each column."),
    "intercept": Field("float", (), "The constant term."),
    "residual_scale": Field("float", (), "The root mean square of the residual."),
}

FIELDS = {
    "center": Field("float", ("columns",), "`center_`."),
    "n_components": Field("int", (), "The axis count of a view, or 0 if none was significant."),
    "views": Field("record", ("views",), "`views_`, best first.", fields=VIEW_FIELDS),
    "relations": Field(
        "record", ("relations",), "`relations_`.", fields=RELATION_FIELDS, optional=True
    ),
    "mixing": Field(
        "float",
        ("columns", "components"),
        "`mixing_`. If absent, the pseudoinverse of `components_`.",
        optional=True,
    ),
    "n_rows": Field("int", (), "The number of training rows."),
    "outlier_rows": Field("int", ("outliers",), "The indices at which `outliers_` is true."),
    "plotted_rows": Field(
        "int", ("plotted_rows",), "The indices of the rows in `row_scores`.", holds_rows=True
    ),
    "row_scores": Field(
        "float",
        ("plotted_rows", "all_axes"),
        "The scores of at most 20,000 training rows on each axis of each view, for `plot()`.",
        holds_rows=True,
    ),
}


def export_state(model: ProjectionPursuit) -> State:
    """Return the values of `FIELDS`."""
    names = model._schema.names
    relations = [
        {
            "column": names.index(relation.column),
            "coefficients": np.array([relation.coefficients.get(name, 0.0) for name in names]),
            "intercept": relation.intercept,
            "residual_scale": relation.residual_scale,
        }
        for relation in model.relations_
    ]
    return {
        "relations": relations,
        "mixing": model.mixing_,
        "center": model.center_,
        "n_components": model.n_components_,
        "views": [{name: getattr(view, name) for name in VIEW_FIELDS} for view in model.views_],
        "n_rows": len(model.outliers_),
        "outlier_rows": np.flatnonzero(model.outliers_),
        "plotted_rows": model._plotted_rows,
        "row_scores": model._row_scores,
    }


def import_state(model: ProjectionPursuit, state: State) -> None:
    """Validate the values of `FIELDS`, and set the fitted attributes."""
    views = [View(**record) for record in state["views"]]
    axis_count = _validate_views(views)
    if state["n_components"] not in (0, axis_count):
        raise ValueError(f"n_components is {state['n_components']}; expected 0 or {axis_count}")
    n_rows, plotted_rows = state["n_rows"], state["plotted_rows"]
    row_indices = {
        "outlier_rows": state["outlier_rows"],
        "sample_rows": model.sample_rows_,
        "plotted_rows": plotted_rows,
    }
    for name, rows in row_indices.items():
        if rows is not None and ((rows < 0) | (rows >= n_rows)).any():
            raise ValueError(f"{name} has an index outside the {n_rows} training rows")
    if (row_scores := state["row_scores"]) is not None:
        expected = (0 if plotted_rows is None else len(plotted_rows), len(views) * axis_count)
        if row_scores.shape != expected:
            raise ValueError(f"row_scores has shape {row_scores.shape}; expected {expected}")
    names, relations, mixing = model._schema.names, state["relations"] or [], state["mixing"]
    if not all(
        0 <= item["column"] < len(names) and item["coefficients"].any() for item in relations
    ):
        raise ValueError(f"relations must predict one of the {len(names)} columns from others")
    if mixing is None:
        mixing = np.linalg.pinv(views[0].components[: state["n_components"]])
    if mixing.shape[1] != state["n_components"]:
        raise ValueError(f"mixing has {mixing.shape[1]} columns; expected {state['n_components']}")
    model._store_fit(
        views=views,
        relations=[create_relation(names, **item) for item in relations],
        mixing=mixing,
        center=state["center"],
        component_count=state["n_components"],
        row_count=n_rows,
        outlier_rows=state["outlier_rows"],
        plotted_rows=plotted_rows,
        row_scores=row_scores,
    )


def migrate_format_1(attributes: State) -> State:
    """Return the values of `FIELDS` from the attributes in a format 1 file."""
    fitted_rows = attributes.get("sample_rows_")
    if fitted_rows is None:
        fitted_rows = np.arange(len(attributes["outliers_"]))
    return {
        "center": attributes["center_"],
        "n_components": attributes["n_components_"],
        "views": attributes["views_"],
        "n_rows": len(attributes["outliers_"]),
        "outlier_rows": np.flatnonzero(attributes["outliers_"]),
        "plotted_rows": fitted_rows[sample_plot_rows(len(fitted_rows))],
        "row_scores": attributes["_points"],
    }


def _validate_views(views: list[View]) -> int:
    """Return the axis count that all `views` share, or raise `ValueError`."""
    axis_counts = sorted({len(view.components) for view in views})
    if len(axis_counts) != 1 or axis_counts == [0]:
        raise ValueError(f"views have the axis counts {axis_counts}; expected one positive count")
    [axis_count] = axis_counts
    for view in views:
        check_choice("views.stop_reason", view.stop_reason, StopReason)
        if view.kind is not None:
            check_choice("views.kind", view.kind, ViewKind)
        if (length := len(view.component_values)) not in (0, axis_count):
            raise ValueError(f"component_values has length {length}; expected 0 or {axis_count}")
    return axis_count


PROJECTION_PURSUIT_FORMAT = ModelFormat(
    ProjectionPursuit, FIELDS, export_state, import_state, migrate_format_1
)
