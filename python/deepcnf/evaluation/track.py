"""`TrackScores`: every measure of one track, each computed when it is first asked for."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from deepcnf.errors import InputError
from deepcnf.evaluation import metrics
from deepcnf.evaluation.segments import HOLE, Overlap, overlap, segments
from deepcnf.records import UNKNOWN

if TYPE_CHECKING:
    from numpy.typing import NDArray


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


class TrackScores:
    """True against predicted labels: two strings, or two lists with a string for each chain.

    `probabilities` has the rows of all chains, and a column for each letter of `states`. Other
    letters that occur become states too. A true `?` is not scored; a predicted `?` is wrong.
    """

    def __init__(
        self,
        true: str | Sequence[str],
        predicted: str | Sequence[str],
        states: str = "",
        probabilities: NDArray[Any] | None = None,
    ) -> None:
        true, predicted = ([x] if isinstance(x, str) else x for x in (true, predicted))
        lengths = list(map(len, true))
        if lengths != list(map(len, predicted)):
            raise InputError("true and predicted labels must have the same lengths")
        if probabilities is not None and probabilities.shape != (sum(lengths), len(states)):
            raise InputError("probabilities need a row for each label and a column for each state")
        real, called = _code_points("".join(true)), _code_points("".join(predicted))
        known = real != ord(UNKNOWN)
        seen = np.flatnonzero(np.bincount(np.append(real[known], called[known])))
        self.states = "".join(dict.fromkeys([*states, *map(chr, seen)]))
        points = _code_points(self.states)
        numbers = np.full(max(x.max(initial=0) for x in (points, real, called)) + 1, HOLE, np.int32)
        numbers[points] = np.arange(len(points))
        self._true, self._predicted = np.where(known, numbers[real], HOLE), numbers[called]
        self._known, self._offsets = known, np.cumsum([0, *lengths])
        self._probabilities = probabilities
        self.residues = int(known.sum())

    def _by_chain(self, flags: NDArray[np.bool_]) -> NDArray[Any]:
        return np.diff(np.flatnonzero(flags).searchsorted(self._offsets))

    @cached_property
    def _overlap(self) -> Overlap:
        return overlap(self._true, self._predicted, self._offsets)

    def counts(self, measure: str = "accuracy") -> tuple[NDArray[Any], NDArray[Any]]:
        """Each chain's numerator and denominator of `accuracy`, `sov` or `sov_refine`."""
        if measure == "accuracy":
            right = self._known & (self._true == self._predicted)
            return self._by_chain(right), self._by_chain(self._known)
        return getattr(self._overlap, measure), self._overlap.norm

    def pooled(self, measure: str = "accuracy", chains: Any = slice(None)) -> float:
        """A measure over the residues of all chains, or of those that `chains` indexes."""
        parts, wholes = self.counts(measure)
        return float(100 * metrics.ratio(parts[chains].sum(), wholes[chains].sum()))

    def per_protein(self, measure: str = "accuracy") -> NDArray[np.float64]:
        """A measure for each chain; NaN for one with no known label."""
        return np.asarray(100 * metrics.ratio(*self.counts(measure)))

    def interval(self, measure: str = "accuracy", seed: int = 0) -> tuple[float, float]:
        """The 95% bootstrap interval of a pooled measure."""
        return metrics.bootstrap_interval(*self.counts(measure), seed)

    @property
    def accuracy(self) -> float:
        return self.pooled("accuracy")

    @property
    def sov(self) -> float:
        return self.pooled("sov")

    @property
    def sov_refine(self) -> float:
        return self.pooled("sov_refine")

    @cached_property
    def confusion(self) -> NDArray[np.intp]:
        """Residue counts, indexed [true, predicted] in the order of `states`."""
        known = self._known
        return metrics.confusion_matrix(self._true[known], self._predicted[known], len(self.states))

    @property
    def mcc(self) -> float:
        return metrics.mcc(self.confusion)

    @cached_property
    def auc(self) -> float | None:
        """For a track with the probabilities of two states."""
        if self._probabilities is None or self._probabilities.shape[1] != 2:
            return None
        return metrics.auc(self._true[self._known] == 0, self._probabilities[self._known, 0])

    @cached_property
    def calibration(self) -> metrics.Calibration | None:
        """The reliability of the predicted label's probability, where there are probabilities."""
        if self._probabilities is None:
            return None
        rows = np.flatnonzero(self._known & (self._predicted < self._probabilities.shape[1]))
        called = self._predicted[rows]
        return metrics.calibration(called == self._true[rows], self._probabilities[rows, called])

    def one_residue_share(self, state: str) -> float:
        """The percentage of a state's predicted segments that are one residue long.

        It judges the prediction alone, so holes in the true labels do not cut its segments.
        """
        if state not in self.states:
            return float("nan")
        called = segments(self._predicted, self._offsets)
        lengths = called.length[called.state == self.states.index(state)]
        return float(100 * metrics.ratio((lengths == 1).sum(), len(lengths)))

    def summary(self, seed: int = 0) -> dict[str, Any]:
        """Every measure by name. `seed` is the bootstrap's."""
        precision, recall = metrics.precision_recall(self.confusion)
        bins = self.calibration
        return {
            "residues": self.residues,
            "accuracy": self.accuracy,
            "accuracy_interval": self.interval("accuracy", seed),
            "sov": self.sov,
            "sov_interval": self.interval("sov", seed),
            "sov_refine": self.sov_refine,
            "mcc": self.mcc,
            "auc": self.auc,
            "calibration_error": bins.error if bins else None,
            "calibration": {k: v.tolist() for k, v in bins._asdict().items()} if bins else None,
            "states": self.states,
            "precision": dict(zip(self.states, precision.tolist(), strict=True)),
            "recall": dict(zip(self.states, recall.tolist(), strict=True)),
            "confusion": self.confusion.tolist(),
        }
