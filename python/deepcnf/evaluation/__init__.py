"""Scores of predictions against known labels.

Accuracy, precision, recall and SOV are in percent; MCC, AUC and calibration error are not.
"""

from deepcnf.evaluation.matching import match_predictions
from deepcnf.evaluation.metrics import (
    auc,
    bootstrap_interval,
    calibration,
    confusion_matrix,
    mcc,
    precision_recall,
)
from deepcnf.evaluation.scores import Scores, evaluate, true_labels
from deepcnf.evaluation.track import TrackScores

__all__ = [
    "Scores",
    "TrackScores",
    "auc",
    "bootstrap_interval",
    "calibration",
    "confusion_matrix",
    "evaluate",
    "match_predictions",
    "mcc",
    "precision_recall",
    "true_labels",
]
