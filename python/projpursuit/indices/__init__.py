"""Projection indices: measures of structure in projected data.

Each is callable on projected data, and is accepted as `index=`, as is its snake-case name.
"""

from projpursuit.indices._base import Index, IndexProperties
from projpursuit.indices._builtin import (
    LDA,
    PDA,
    CentralMass,
    ChiSquare,
    Cumulant,
    Entropy,
    FisherInformation,
    FriedmanTukey,
    FriedmanTukey1974,
    Holes,
    KolmogorovSmirnov,
    Kurtosis,
    Legendre,
    LogCosh,
    NaturalHermite,
    Valley,
)
from projpursuit.indices._resolve import IndexLike, IndexName

__all__ = [
    "LDA",
    "PDA",
    "CentralMass",
    "ChiSquare",
    "Cumulant",
    "Entropy",
    "FisherInformation",
    "FriedmanTukey",
    "FriedmanTukey1974",
    "Holes",
    "Index",
    "IndexLike",
    "IndexName",
    "IndexProperties",
    "KolmogorovSmirnov",
    "Kurtosis",
    "Legendre",
    "LogCosh",
    "NaturalHermite",
    "Valley",
]
