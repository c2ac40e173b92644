"""Type aliases shared by the public signatures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np


class SupportsArray(Protocol):
    """A numpy array, or a Polars, pandas or Arrow object that converts to one."""

    def __array__(self) -> object: ...


class SupportsCollect(Protocol):
    """A lazy frame."""

    def collect(self) -> object: ...


# numpy's own `NDArray` has `Any` in its shape.
type FloatArray = np.ndarray[tuple[int, ...], np.dtype[np.float64]]
type IntArray = np.ndarray[tuple[int, ...], np.dtype[np.int64]]
type CodeArray = np.ndarray[tuple[int, ...], np.dtype[np.int32]]
type BoolArray = np.ndarray[tuple[int, ...], np.dtype[np.bool_]]
type NameArray = np.ndarray[tuple[int, ...], np.dtype[np.object_]]
type LabelArray = np.ndarray[tuple[int, ...], np.dtype["np.generic[object]"]]

type TableLike = SupportsArray | SupportsCollect | Sequence[Sequence[float] | SupportsArray]
type FrameLike = SupportsArray | SupportsCollect
type VectorLike = SupportsArray | Sequence[float]
type LabelsLike = SupportsArray | Sequence[object]

type StoredValues = FloatArray | list[FloatArray]
"""What Rust borrows: a matrix in C order, or contiguous columns."""


@dataclass(frozen=True, eq=False)
class MappedValues:
    """Stored values, and the clip bounds and transform that Rust applies to each column."""

    stored: StoredValues
    column_maps: FloatArray


type TableValues = StoredValues | MappedValues
type ImputerArrays = tuple[FloatArray, list[tuple[FloatArray, FloatArray, FloatArray]]]
"""The statistics of each column, and the weights, means and precision of each block's mixture."""

type Missing = Literal["impute", "error"]
type ColumnTransform = Literal["auto", "power", None]

type RandomState = int | np.random.Generator | np.random.RandomState | None
type Method = Literal[
    "auto",
    "predict",
    "predict_proba",
    "transform",
    "score_samples",
    "decision_function",
    "outlyingness",
    "depth",
    "mahalanobis",
    "score_distances",
    "orthogonal_distances",
    "explain",
]
"""What a model's expression can apply."""

type Progress = Literal["auto"] | bool
