"""Records in the preprocessing summary why a search had fewer dimensions than columns."""

from typing import TYPE_CHECKING

from projpursuit._preprocessing.model import Preprocessing

if TYPE_CHECKING:
    from projpursuit._core.explore import _Rank


def add_rank_notes(preprocessing: Preprocessing, rank: "_Rank") -> Preprocessing:
    """Return `preprocessing` with a note for each cause of a reduced rank."""
    column_count, dimension = rank["varying_count"], rank["dimension"]
    if rank["is_wide"]:
        return preprocessing._add_note(
            f"wide table: {column_count:,} columns reduced to {dimension:,} principal component(s)"
        )
    numerical_rank = dimension + rank["rounding_count"]
    if numerical_rank < column_count:
        preprocessing = preprocessing._add_note(
            f"rank reduced from {column_count:,} to {numerical_rank:,}: linearly dependent columns"
        )
    if dimension < numerical_rank:
        preprocessing = preprocessing._add_note(
            f"rank reduced from {numerical_rank:,} to {dimension:,}: directions that vary only by"
            " rounding error"
        )
    return preprocessing
