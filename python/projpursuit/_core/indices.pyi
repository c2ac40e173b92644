from typing import Literal

from projpursuit._runtime import Run
from projpursuit._typing import FloatArray
from projpursuit.indices._base import IndexSpec

__all__ = ["evaluate_index", "get_properties", "list_names"]

def list_names() -> list[str]: ...
def get_properties(
    index: IndexSpec,
) -> tuple[Literal["affine", "location", "unknown"], int, bool, bool]: ...
def evaluate_index(
    index: IndexSpec, view: FloatArray, with_gradient: bool, run: Run
) -> tuple[float, FloatArray | None]: ...
