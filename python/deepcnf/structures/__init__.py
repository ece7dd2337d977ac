"""Labelled proteins from structures, and the screening that keeps a training set honest."""

from deepcnf.structures.labels import find_structures, label_structures, write_labels
from deepcnf.structures.similarity import cluster, drop_similar

__all__ = ["cluster", "drop_similar", "find_structures", "label_structures", "write_labels"]
