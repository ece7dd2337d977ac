"""Distillation: a stronger model's probabilities, as targets for proteins that need no labels."""

from __future__ import annotations

from collections.abc import Collection, Sequence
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
    said: NDArray[np.float32] = np.concatenate(rows, dtype=np.float32)
    # They were rounded, and a sum that is not one would push all scores without end.
    said /= said.sum(axis=1, keepdims=True).clip(min=0.5)
    return said


class Teacher:
    """A model that is asked about each protein once, however many stages it teaches in."""

    def __init__(self, model: str, runtime: Runtime, progress: Progress | None) -> None:
        self.model, self._progress = load_model(model, runtime), progress
        self._taught: dict[Protein, Protein] = {}

    def teach(self, proteins: Sequence[Protein], tracks: Collection[Track]) -> list[Protein]:
        """Copies of the proteins that carry its probabilities for `tracks`."""
        model, new = self.model, [protein for protein in proteins if protein not in self._taught]
        if foreign := [track.name for track in tracks if track not in model.tracks]:
            known = ", ".join(f"{name} ({states})" for name, states in model.tracks)
            raise InputError(
                f"the teacher {model.name} does not predict {foreign[0]} as the recipe has it; "
                f"its tracks are {known}"
            )
        # Prediction would hand these to `sequence`, which is not the teacher that was named.
        if model.features.needs_profile and (bare := [p for p in new if not p.has_profile]):
            raise InputError(
                f"{bare[0].origin}: the teacher {model.name} needs a profile, "
                f"and {bare[0].id} has none"
            )
        model.features.prepare(new, self._progress)
        for protein, prediction in zip(new, model.predict_many(new), strict=True):
            said = {_key(t): prediction.probabilities[t.name].astype("f2") for t in tracks}
            self._taught[protein] = replace(protein, arrays=protein.arrays | said)
        return [self._taught[protein] for protein in proteins]
