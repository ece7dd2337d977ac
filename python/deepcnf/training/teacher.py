"""Distillation: a stronger model's probabilities, as targets for proteins that need no labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from deepcnf.errors import InputError
from deepcnf.features.source import Progress
from deepcnf.model import Runtime, load_model
from deepcnf.records import Protein, Track


def _key(track: Track) -> str:
    return f"taught {track.name}"


def targets(proteins: Sequence[Protein], track: Track) -> NDArray[np.float32]:
    """What the teacher said of each residue, or zeros where it was not asked."""
    rows = [p.arrays.get(_key(track), np.zeros((len(p), len(track.states)))) for p in proteins]
    return np.concatenate(rows, dtype=np.float32)


class Teacher:
    """A model that predicts `tracks`. It is asked about each protein once, however many stages."""

    def __init__(
        self, model: str, tracks: Sequence[Track], runtime: Runtime, progress: Progress | None
    ) -> None:
        self._model, self._tracks, self._progress = load_model(model, runtime), tracks, progress
        self._taught: dict[Protein, Protein] = {}
        self.label = self._model.label
        for track in tracks:
            if track not in self._model.tracks:
                raise InputError(
                    f"the teacher {self._model.name} does not predict {track.name} "
                    f"with the states {track.states}"
                )

    def teach(self, proteins: Sequence[Protein]) -> list[Protein]:
        """Copies of the proteins that carry its probabilities."""
        new = [protein for protein in proteins if protein not in self._taught]
        self._model.features.prepare(new, self._progress)
        for protein, prediction in zip(new, self._model.predict_many(new), strict=True):
            said = {_key(t): prediction.probabilities[t.name].astype("f2") for t in self._tracks}
            self._taught[protein] = replace(protein, arrays=protein.arrays | said)
        return [self._taught[protein] for protein in proteins]
