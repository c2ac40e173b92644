"""The base class of the built-in indices."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import ClassVar, Literal

import numpy as np

from projpursuit._core import indices as core
from projpursuit._input import read_labels, read_table
from projpursuit._input.containers import count_dimensions, open_container
from projpursuit._input.lazy import collect_together
from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, IntArray, LabelsLike, TableLike, VectorLike


@dataclass(frozen=True)
class IndexSpec:
    """An index as passed to Rust: a built-in name, or a function of an (axes, points) array."""

    name: str = ""
    parameters: dict[str, float] = field(default_factory=dict)
    labels: IntArray | None = None
    function: Callable[[FloatArray], float] | None = None
    per_axis: bool = False


@dataclass(frozen=True)
class IndexProperties:
    """The invariance, dimension limit and differentiability of an index.

    Attributes
    ----------
    invariance : {"affine", "location", "unknown"}
        `"affine"` is Huber's Class III: translation and scaling do not change the value.
    max_axes : int
        The maximum number of axes scored jointly. A larger view scores the sum over its axes.
    rotation_invariant : bool
        Whether the value is invariant to rotation within the view.
    differentiable : bool
        Whether it has a gradient.
    """

    invariance: Literal["affine", "location", "unknown"]
    max_axes: int
    rotation_invariant: bool
    differentiable: bool


@dataclass(frozen=True)
class Index:
    """A built-in index. A subclass's fields are its parameters, and `name` is its Rust module."""

    name: ClassVar[str]
    needs_labels: ClassVar[bool] = False

    def __call__(
        self, projected: VectorLike | TableLike, labels: LabelsLike | None = None
    ) -> float:
        """Return the index of a vector, or of a table with one column for each axis."""
        return self._evaluate_projection(projected, labels, with_gradient=False)[0]

    def gradient(
        self, projected: VectorLike | TableLike, labels: LabelsLike | None = None
    ) -> FloatArray:
        """Return the gradient of the index with respect to `projected`, in the same shape."""
        if not self.properties.differentiable:
            raise ValueError(f"{type(self).__name__} has no gradient")
        gradient = self._evaluate_projection(projected, labels, with_gradient=True)[1]
        assert gradient is not None
        return gradient

    @property
    def properties(self) -> IndexProperties:
        """The invariance, dimension limit and differentiability of the index."""
        return IndexProperties(*core.get_properties(self._create_spec(np.zeros(0, np.int64))))

    def _create_spec(self, labels: IntArray | None) -> IndexSpec:
        parameters = {
            name: float(value) for name, value in asdict(self).items() if value is not None
        }
        return IndexSpec(self.name, parameters, labels)

    def _read_labels(self, labels: LabelsLike | None, name: str, length: int) -> IntArray | None:
        if not self.needs_labels:
            return None
        if labels is None:
            raise ValueError(
                f"the {self.name!r} index requires a class label for each row; pass {name}"
            )
        classes, codes = read_labels(labels, name, length=length)
        if not 1 < len(classes) < length:
            raise ValueError(
                f"the {self.name!r} index needs at least two classes, and fewer classes than rows;"
                f" {name} has {len(classes)} class(es) in {length} rows"
            )
        return codes

    def _evaluate_projection(
        self, projected: VectorLike | TableLike, labels: LabelsLike | None, *, with_gradient: bool
    ) -> tuple[float, FloatArray | None]:
        projected, labels = collect_together(projected=projected, labels=labels).values()
        container = open_container(projected, "the projected data")
        table = read_table(container, name="the projected data", allow_vector=True)
        n_rows, n_axes = table.shape
        if n_axes > (max_axes := self.properties.max_axes):
            raise ValueError(
                f"{type(self).__name__} scores at most {max_axes} column(s); got {n_axes}"
            )
        spec = self._create_spec(self._read_labels(labels, "labels", n_rows))
        with Run() as run:
            value, gradient = core.evaluate_index(spec, table.to_numpy().T, with_gradient, run)
        if not np.isfinite(value):
            raise ValueError("the projected data have zero variance in some direction")
        if gradient is None:
            return value, None
        return value, gradient[0] if count_dimensions(container) == 1 else gradient.T
