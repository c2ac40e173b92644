"""The fitted mixture that assigns rows to clusters."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from projpursuit._typing import FloatArray, IntArray

if TYPE_CHECKING:
    from projpursuit._core.cluster import _Mixture


@dataclass(frozen=True, eq=False, repr=False)
class Mixture:
    """Multivariate t components, one for each cluster. `_format.py` defines the attributes."""

    center: FloatArray
    projection: FloatArray
    log_factors: FloatArray
    means: FloatArray
    whitening: FloatArray
    degrees_of_freedom: float

    @classmethod
    def from_record(cls, record: "_Mixture", component_order: IntArray) -> Self:
        """Convert the mixture from Rust. `component_order` has the component of each label."""
        return cls(
            center=np.array(record["center"]),
            projection=record["projection"],
            log_factors=np.array(record["log_factors"])[component_order],
            means=np.array(record["means"])[component_order],
            whitening=np.array(record["whitening"])[component_order],
            degrees_of_freedom=record["degrees_of_freedom"],
        )
