"""The input layer: the user's containers in, typed columns or a specific error out."""

from projpursuit._input.table import Schema, Table, read_table
from projpursuit._input.vectors import read_labels, read_vector, read_weights

__all__ = ["Schema", "Table", "read_labels", "read_table", "read_vector", "read_weights"]
