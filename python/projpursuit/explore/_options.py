"""The option values of `ProjectionPursuit`, and the validated settings that Rust reads."""

from dataclasses import dataclass
from typing import Literal

type Strategy = Literal["auto", "joint", "stepwise", "backward", "deflation", "removal"]
type Optimizer = Literal["auto", "lbfgs", "rosenbrock"]
type Sphering = Literal["auto", "robust", "classical", "standardize", "off"]
type Ranking = Literal["auto", "index"]
type Null = Literal["unimodal", "normal", "elliptical", "independent"]

MAX_STARTS = 100_000
MAX_VIEWS = 100
# The kernel indices score at most this many axes jointly.
MAX_JOINT_COMPONENTS = 3


@dataclass(frozen=True)
class SearchSettings:
    """The options of a view search, with the automatic strategy and sphering resolved."""

    component_count: int
    strategy: Strategy
    optimizer: Optimizer
    sphering: Sphering
    rank_by_mode_count: bool
    is_automatic: bool
    max_nonzero_loadings: int | None
    start_count: int | None
    view_count: int
    seed: int


@dataclass(frozen=True)
class TestSettings:
    """The options of a Monte Carlo test. It stops early once its p-value must exceed `level`."""

    null_model: Null
    max_replicates: int
    level: float | None = None
