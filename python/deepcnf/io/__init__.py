"""Reading and writing files. Every reader gives validated `Protein` records."""

from deepcnf.io.reading import read_proteins, read_table
from deepcnf.io.sequences import as_protein

__all__ = ["as_protein", "read_proteins", "read_table"]
