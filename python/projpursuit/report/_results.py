"""The result of `create_report`."""

import os
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from projpursuit import _plotting
from projpursuit._files import write_atomically
from projpursuit._input.containers import Frame
from projpursuit._plotting.colors import draw_colored_points
from projpursuit._preprocessing import Preprocessing
from projpursuit.cluster import PursuitClustering
from projpursuit.explore import ProjectionPursuit
from projpursuit.report import _html
from projpursuit.report._findings import ViewPicture
from projpursuit.robust import OutlierDetector

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_SUMMARY_OUTLIERS = 3
MAX_LISTED_COLUMNS = 300
_KIND_PHRASES = {
    "groups": "separate groups",
    "relation": "a curve or relation",
    "outliers": "outliers",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report:
    """The findings of `create_report`. A frame is empty where there is no finding.

    Attributes
    ----------
    n_rows : int
        The rows of the table.
    preprocessing : Preprocessing
        Its `summary()` lists what was done to each column.
    relations : polars.DataFrame
        Near-exact linear relations between columns: `formula` and `residual_scale`.
    views : polars.DataFrame
        The significant views: `view`, the index in `view_model.views_`; `kind`; `p_value`; the axes
        `pp1` and `pp2` on standardized columns; and `color`, the text column best separated.
    clusters : polars.DataFrame
        `cluster`, `n_rows`, the `columns` that distinguish it, and a `description`.
    outliers : polars.DataFrame
        `row`, `outlyingness`, the `columns` at fault, and a `description` with their values.
    view_model, cluster_model, outlier_model
        The fitted `ProjectionPursuit`, `PursuitClustering` and `OutlierDetector`.
    level : float
        The greatest p-value of a reported view or cluster.
    """

    n_rows: int
    preprocessing: Preprocessing
    relations: pl.DataFrame
    views: pl.DataFrame
    clusters: pl.DataFrame
    outliers: pl.DataFrame
    view_model: ProjectionPursuit
    cluster_model: PursuitClustering
    outlier_model: OutlierDetector
    level: float
    _pictures: tuple[ViewPicture, ...]
    _sample: Frame

    def summary(self) -> pl.DataFrame:
        """Return a row for each finding: its `topic`, and a sentence."""
        rows = [("table", self._describe_table())]
        rows += [("relation", formula) for formula in self.relations["formula"]]
        rows += [("view", finding) for finding in self._describe_views()]
        clusters = self.clusters["cluster", "n_rows", "description"].iter_rows()
        rows += [("cluster", f"{label}: {count:,} rows; {text}") for label, count, text in clusters]
        if self.views.is_empty() and self.clusters.is_empty():
            rows.append(("table", f"no view or cluster is significant at level {self.level:g}"))
        outliers = self.outliers["row", "description"].head(MAX_SUMMARY_OUTLIERS).iter_rows()
        rows += [("outliers", self._describe_outliers())]
        rows += [("outlier", f"row {row}: {text}") for row, text in outliers]
        return pl.DataFrame(rows, ["topic", "finding"], orient="row")

    def show(self) -> None:
        """Display the report in a notebook, or print its summary elsewhere."""
        if "ipykernel" in sys.modules:
            sys.modules["IPython.display"].display(self)
        else:
            print(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page that needs no network, in which each view opens in the viewer.

        It holds up to 1,500 rows of the numeric columns, and of the text columns that color a view.
        """
        page = _html.PAGE_TEMPLATE.format(body=self._render_body(self._render_viewers()))
        with write_atomically(path) as file:
            file.write(page.encode(errors="replace"))

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the first significant view, or else the best one."""
        if not self._pictures:
            return self.view_model.plot(ax=ax)
        ax, picture = _plotting.get_axes(ax), self._pictures[0]
        draw_colored_points(ax, picture.points, picture.colors)
        loadings, names = (
            self.view_model.views_[picture.index].loadings,
            self.view_model._schema.names,
        )
        ax.set_xlabel(_plotting.format_direction(loadings[0], names))
        ax.set_ylabel(_plotting.format_direction(loadings[1], names))
        return ax

    def __repr__(self) -> str:
        return "\n".join(f"{topic:<9}{finding}" for topic, finding in self.summary().iter_rows())

    def _repr_html_(self) -> str:
        return self._render_body([None] * len(self._pictures))

    def _describe_table(self) -> str:
        schema = self.preprocessing._schema
        missing_count = sum(
            encoding.missing_count for encoding in self.preprocessing._used_encodings
        )
        imputed = f", with {missing_count:,} values imputed" * bool(missing_count)
        counts = f"{len(schema.used_inputs)} of {len(schema.inputs)}"
        return f"{self.n_rows:,} rows; {counts} columns searched{imputed}"

    def _describe_views(self) -> list[str]:
        return [
            f"{_KIND_PHRASES[kind]}, p = {p_value:.2g}"
            + (f"; it separates {color}" if color else "")
            for kind, p_value, color in self.views["kind", "p_value", "color"].iter_rows()
        ]

    def _describe_outliers(self) -> str:
        expected = self.outlier_model.level * self.n_rows
        return f"{self.outliers.height:,} flagged, where chance would flag about {expected:,.0f}"

    def _render_viewers(self) -> list[str | None]:
        from projpursuit.tour._functions import between
        from projpursuit.tour._page import render_page

        if not self._pictures:
            return []
        views = [self.view_model.views_[picture.index] for picture in self._pictures]
        # A tour needs two stops, so it ends on the first two columns.
        first, second = self.view_model._schema.names[:2]
        tour = between(self._sample, [*views, (first, second)], progress=False)
        colors = [
            p.colors.title if p.colors and p.is_colored_by_column else None for p in self._pictures
        ]
        return [render_page(tour, stop=stop, color=color) for stop, color in enumerate(colors)]

    def _render_body(self, pages: list[str | None]) -> str:
        def render_findings(title: str, frame: pl.DataFrame, text: str, empty_text: str) -> str:
            if frame.is_empty():
                return _html.render_section(title, empty_text)
            return _html.render_section(
                title, text, _html.render_table(frame.drop("columns", strict=False))
            )

        axes = self.views["pp1", "pp2"].rows()
        figures = map(
            _html.render_view, self._pictures, self._describe_views(), axes, pages, strict=True
        )
        not_significant = f"None is significant at level {self.level:g}."
        view_text = (
            "Planes with more structure than the same search finds in tables without groups."
        )
        columns = _html.render_table(self.preprocessing.summary(), MAX_LISTED_COLUMNS)
        sections = (
            f"<h1>Report</h1><p>{self._describe_table()}.</p>",
            _html.render_section(
                "Views", view_text if pages else not_significant, "".join(figures)
            ),
            render_findings(
                "Clusters", self.clusters, "Each, against the other rows.", not_significant
            ),
            render_findings(
                "Relations",
                self.relations,
                "These are removed before the search.",
                "No column is a near-exact sum of others.",
            ),
            render_findings(
                "Outliers",
                self.outliers,
                self._describe_outliers() + ". Rows count from 0.",
                "No row is flagged.",
            ),
            _html.render_section("Columns", "What was done to each.", columns),
        )
        return f'{_html.STYLE}<div class="pp-report">{"".join(sections)}</div>'
