"""The preprocessing layer: any ordinary table in, finite numbers and a record of each step out."""

from projpursuit._preprocessing.batches import Batch
from projpursuit._preprocessing.fitting import RawTable, fit_preprocessing
from projpursuit._preprocessing.model import Preprocessing
from projpursuit._preprocessing.options import PreprocessingOptions
from projpursuit._preprocessing.training import TrainingData, read_batch, read_training_data

__all__ = [
    "Batch",
    "Preprocessing",
    "PreprocessingOptions",
    "RawTable",
    "TrainingData",
    "fit_preprocessing",
    "read_batch",
    "read_training_data",
]
