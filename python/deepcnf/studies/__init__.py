"""Experiments that users can run on their own data."""

from deepcnf.studies.encodings import METHODS, Comparison, Result, hold_out
from deepcnf.studies.report import draw_results, results_table

__all__ = ["METHODS", "Comparison", "Result", "draw_results", "hold_out", "results_table"]
