"""`evaluate`: labelled proteins and their predictions in, the scores of every shared track out."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from deepcnf.errors import InputError
from deepcnf.evaluation.matching import check_pair
from deepcnf.evaluation.track import TrackScores
from deepcnf.records import MAPPINGS, SS3, SS8, TRACKS, UNKNOWN, Prediction, Protein

if TYPE_CHECKING:
    from numpy.typing import NDArray

NEFF_EDGES = (1, 2, 3, 4, 6, 8, 10, 20)
"""Neff runs from 1, for a lone sequence, to 20."""

_TO_SS3 = {name: str.maketrans(SS8.states, letters) for name, letters in MAPPINGS.items()}


class _Call(NamedTuple):
    """One track of one prediction. `states` names the columns of `probabilities`."""

    labels: str
    states: str
    probabilities: NDArray[Any] | None


def true_labels(protein: Protein, track: str, mapping: str = "standard") -> str:
    """A table's `ss3` is under the standard mapping, and there it fills the holes of `ss8`."""
    unknown = UNKNOWN * len(protein)
    own = protein.labels.get(track, unknown)
    if track != SS3.name:
        return own
    mapped = protein.labels.get(SS8.name, unknown).translate(_TO_SS3[mapping])
    if mapping != "standard" or own == unknown:
        return mapped
    first, second = (np.frombuffer(text.encode(), "S1") for text in (mapped, own))
    return np.where(first == UNKNOWN.encode(), second, first).tobytes().decode()


def _call(prediction: Prediction, track: str, mapping: str) -> _Call:
    """A prediction's own `ss3` is its answer under the standard mapping, or if it has no `ss8`."""
    labels = prediction.labels
    if track == SS3.name and SS8.name in labels and (mapping != "standard" or track not in labels):
        fine = _call(prediction, SS8.name, mapping)
        if fine.probabilities is None:
            return _Call(fine.labels.translate(_TO_SS3[mapping]), SS3.states, None)
        groups = [SS3.states.index(letter) for letter in fine.states.translate(_TO_SS3[mapping])]
        summed = fine.probabilities @ np.eye(3, dtype=fine.probabilities.dtype)[groups]
        letters = np.frombuffer(SS3.states.encode(), "S1")[summed.argmax(axis=1)]
        return _Call(letters.tobytes().decode(), SS3.states, summed)
    return _Call(
        labels.get(track, UNKNOWN * len(prediction)),
        prediction.states.get(track, TRACKS[track].states if track in TRACKS else ""),
        prediction.probabilities.get(track),
    )


def _track_names(records: Iterable[Protein | Prediction]) -> list[str]:
    names = dict.fromkeys(name for record in records for name in record.labels)
    if SS8.name in names:
        names[SS3.name] = None
    return sorted(names, key=lambda name: (name != SS8.name, name != SS3.name))


def _plain(value: Any) -> Any:
    """Fit for JSON, which has no NaN, and rounded for reading."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return None if math.isnan(value) else round(value, 4)
    return value


class Scores:
    """What `evaluate` returns. `tracks` has a `TrackScores` for each track that both sides have.

    `q8`, `q3` and `sov` (SOV'99 of `ss3`) are in percent, pooled over the residues whose label
    is known, and None where the track is missing. `unscored` names true tracks that are left over.
    """

    def __init__(
        self, proteins: Sequence[Protein], predictions: Sequence[Prediction], mapping: str
    ) -> None:
        self.proteins, self.predictions, self.mapping = proteins, predictions, mapping
        self.tracks: dict[str, TrackScores] = {}
        self.unscored: list[str] = []
        predicted = _track_names(predictions)
        for name in _track_names(proteins):
            if name in predicted and (track := self._score(name, mapping)).residues:
                self.tracks[name] = track
            else:
                self.unscored.append(name)

    def _score(self, name: str, mapping: str) -> TrackScores:
        true = [true_labels(protein, name, mapping) for protein in self.proteins]
        calls = [_call(prediction, name, mapping) for prediction in self.predictions]
        states = calls[0].states
        tables = [c.probabilities for c in calls if c.probabilities is not None]
        whole = len(tables) == len(calls) and all(call.states == states for call in calls)
        probabilities = np.concatenate(tables) if whole else None
        return TrackScores(true, [call.labels for call in calls], states, probabilities)

    def _pooled(self, track: str, measure: str) -> float | None:
        return self.tracks[track].pooled(measure) if track in self.tracks else None

    @property
    def q8(self) -> float | None:
        return self._pooled(SS8.name, "accuracy")

    @property
    def q3(self) -> float | None:
        return self._pooled(SS3.name, "accuracy")

    @property
    def sov(self) -> float | None:
        return self._pooled(SS3.name, "sov")

    def __repr__(self) -> str:
        figures = ", ".join(f"{name} {track.accuracy:.1f}%" for name, track in self.tracks.items())
        return f"<deepcnf Scores: {figures}; {self.mapping} mapping>"

    def q3_by_mapping(self) -> dict[str, float]:
        """Q3 under each mapping that the true labels allow."""
        tracks = {name: self._score(SS3.name, name) for name in MAPPINGS if SS3.name in self.tracks}
        return {name: track.accuracy for name, track in tracks.items() if track.residues}

    @cached_property
    def neff(self) -> NDArray[np.float64]:
        """Each protein's Neff, from its prediction or else its own profile; NaN without one."""
        from deepcnf.features import neff

        pairs = zip(self.proteins, self.predictions, strict=True)
        return np.array([call.neff or neff(protein) for protein, call in pairs], np.float64)

    def by_neff(self) -> list[dict[str, Any]]:
        """Each track's accuracy in the bins of `NEFF_EDGES` that hold proteins."""
        bins = np.searchsorted(NEFF_EDGES[1:-1], self.neff, "right")
        return [
            {
                "neff": edges,
                "proteins": int(chosen.sum()),
                "accuracy": {name: t.pooled("accuracy", chosen) for name, t in self.tracks.items()},
            }
            for k, edges in enumerate(pairwise(NEFF_EDGES))
            if (chosen := (bins == k) & ~np.isnan(self.neff)).any()
        ]

    def per_protein(self) -> list[dict[str, Any]]:
        """A row for each protein, as `pandas.DataFrame` takes them."""
        columns: dict[str, list[Any]] = {
            "id": [protein.id for protein in self.proteins],
            "length": [len(protein) for protein in self.proteins],
            "neff": self.neff.tolist(),
            "model": [prediction.model for prediction in self.predictions],
        }
        for name, track in self.tracks.items():
            for measure in ("accuracy", "sov", "sov_refine"):
                columns[f"{name}_{measure}"] = track.per_protein(measure).tolist()
        rows = zip(*columns.values(), strict=True)
        return [_plain(dict(zip(columns, row, strict=True))) for row in rows]

    def summary(self, seed: int = 0) -> dict[str, Any]:
        """Everything but the per-protein scores, ready for JSON. `seed` is the bootstrap's."""
        ss3 = self.tracks.get(SS3.name)
        summary = {
            "q8": self.q8,
            "q3": self.q3,
            "sov": self.sov,
            "sov_refine": self._pooled(SS3.name, "sov_refine"),
            "mapping": self.mapping,
            "q3_by_mapping": self.q3_by_mapping(),
            "one_residue_helices": ss3.one_residue_share("H") if ss3 else None,
            "proteins": len(self.proteins),
            "models": Counter(p.model for p in self.predictions if p.model),
            "tracks": {name: track.summary(seed) for name, track in self.tracks.items()},
            "unscored": self.unscored,
            "by_neff": self.by_neff(),
        }
        return dict(_plain(summary))


def evaluate(
    proteins: Iterable[Protein], predictions: Iterable[Prediction], mapping: str = "standard"
) -> Scores:
    """Score predictions, given in the proteins' order, under one 8-to-3 mapping."""
    if mapping not in MAPPINGS:
        raise InputError(f"mapping must be one of {', '.join(MAPPINGS)}, not {mapping!r}")
    proteins, predictions = list(proteins), list(predictions)
    if len(proteins) != len(predictions):
        raise InputError(f"{len(predictions)} predictions for {len(proteins)} proteins")
    for protein, prediction in zip(proteins, predictions, strict=True):
        check_pair(protein, prediction)
    scores = Scores(proteins, predictions, mapping)
    if (
        mapping != "standard"
        and SS3.name in scores.unscored
        and SS8.name not in _track_names(proteins)
    ):
        raise InputError(f"the {mapping} mapping needs true ss8 labels; ss3 labels are standard")
    if not scores.tracks:
        true, predicted = (", ".join(_track_names(x)) or "none" for x in (proteins, predictions))
        raise InputError(f"no known label to score (true tracks: {true}; predicted: {predicted})")
    return scores
