"""Measures of agreement that treat each residue on its own. What is undefined is NaN."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

CALIBRATION_BINS = 10
RESAMPLES = 1000


def ratio(part: ArrayLike, whole: ArrayLike) -> Any:
    """`part / whole`, and NaN for nothing out of nothing."""
    with np.errstate(invalid="ignore"):
        return np.divide(part, whole)


def confusion_matrix(true: ArrayLike, predicted: ArrayLike, states: int) -> NDArray[np.intp]:
    """Counts of pairs of state numbers, indexed [true, predicted]."""
    pairs = np.asarray(true, np.intp) * states + np.asarray(predicted, np.intp)
    return np.bincount(pairs, minlength=states * states).reshape(states, states)


def precision_recall(confusion: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each state's precision and recall, in percent."""
    right = 100 * confusion.diagonal()
    return ratio(right, confusion.sum(axis=0)), ratio(right, confusion.sum(axis=1))


def mcc(confusion: NDArray[Any]) -> float:
    """Matthews' correlation for any number of states; 0 if either side uses only one."""
    counts = confusion.astype(np.float64)
    total, true, predicted = counts.sum(), counts.sum(axis=1), counts.sum(axis=0)
    spread = (total**2 - true @ true) * (total**2 - predicted @ predicted)
    return float((counts.trace() * total - true @ predicted) / np.sqrt(spread)) if spread else 0.0


def auc(positive: ArrayLike, score: ArrayLike) -> float:
    """The area under the ROC curve: the chance that a positive outscores a negative, ties half."""
    chosen, values = np.asarray(positive, bool), np.asarray(score)
    positives, negatives = np.sort(values[chosen]), np.sort(values[~chosen])
    below, not_above = negatives.searchsorted(positives), negatives.searchsorted(positives, "right")
    return float(ratio(below.sum() + not_above.sum(), 2 * positives.size * negatives.size))


class Calibration(NamedTuple):
    """For each occupied bin: the mean confidence, the share of right labels, and its size."""

    confidence: NDArray[np.float64]
    accuracy: NDArray[np.float64]
    residues: NDArray[np.intp]

    @property
    def error(self) -> float:
        """The expected calibration error: the mean over residues of their bin's gap."""
        gaps = np.abs(self.accuracy - self.confidence)
        return float(ratio(gaps @ self.residues, self.residues.sum()))


def calibration(right: ArrayLike, confidence: ArrayLike) -> Calibration:
    """Compare the probability of each predicted label with whether it is right, in equal bins."""
    values = np.asarray(confidence, np.float64)
    bins = np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1].searchsorted(values)
    sizes = np.bincount(bins)
    stated, observed = (np.bincount(bins, np.asarray(x))[sizes > 0] for x in (values, right))
    sizes = sizes[sizes > 0]
    return Calibration(stated / sizes, observed / sizes, sizes)


def bootstrap_interval(parts: ArrayLike, wholes: ArrayLike, seed: int = 0) -> tuple[float, float]:
    """The 95% percentile interval of Σ parts / Σ wholes, in percent, resampling proteins.

    Residues of one protein are far from independent, so resampling them would be too narrow.
    """
    counts = np.array([parts, wholes], np.float64)
    part, whole = counts[:, counts[1] > 0]
    rng = np.random.default_rng(seed)
    samples = (rng.integers(len(part), size=len(part)) for _ in range(RESAMPLES))
    values = [100 * ratio(part[sample].sum(), whole[sample].sum()) for sample in samples]
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)
