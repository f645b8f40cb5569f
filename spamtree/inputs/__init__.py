"""The only way in: users' tables, targets and weights become checked arrays here."""

from spamtree.inputs.options import per_column
from spamtree.inputs.reading import read_table, read_training
from spamtree.inputs.sample import Sample
from spamtree.inputs.schema import MAX_LEVELS, UNSEEN, Column, Schema
from spamtree.inputs.table import Table

__all__ = [
    "MAX_LEVELS",
    "UNSEEN",
    "Column",
    "Sample",
    "Schema",
    "Table",
    "per_column",
    "read_table",
    "read_training",
]
