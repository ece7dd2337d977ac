"""Labelled tables as training data: their tracks, label sets, families and held-out share."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deepcnf.errors import InputError
from deepcnf.features import Features
from deepcnf.features.profiles import relative
from deepcnf.io import read_table
from deepcnf.model import Chains, Labels
from deepcnf.model.predictor import encode
from deepcnf.records import MAPPINGS, PROFILE_KINDS, SS3, SS8, TRACKS, UNKNOWN, Protein, Track
from deepcnf.training.data import Dataset, Source, Task, label_sets
from deepcnf.training.recipe import Head, Recipe, Stage
from deepcnf.training.teacher import Teacher, targets

_PAIRS = list(zip(SS8.states, MAPPINGS["standard"], strict=True))
STAND_INS = {
    SS8: (SS3, {state: [fine for fine, coarse in _PAIRS if coarse == state] for state in SS3[1]}),
    SS3: (SS8, {fine: [coarse] for fine, coarse in _PAIRS}),
}
"""The column that fills a track's holes, and the track's states that each of its letters allows."""


class ProteinTask(Task):
    """Proteins under `features`, with a head for each of `tracks`."""

    def __init__(
        self,
        features: Features,
        tracks: dict[Track, Head],
        hide_profile: float = 0.0,
        mutate: float = 0.0,
    ) -> None:
        self.features, self.hide_profile, self.mutate = features, hide_profile, mutate
        self.names = [track.name for track in tracks]
        self.weights = np.array([head.weight for head in tracks.values()])
        self.plain = [k for k, head in enumerate(tracks.values()) if not head.crf]
        self.sets = []
        self.taught: dict[int, Track] = {}
        self._columns: list[dict[str, dict[int, int]]] = []
        for (name, states), head in tracks.items():
            track = Track(head.column or name, states)
            size = len(track.states)
            columns = {track.name: {ord(s): k for k, s in enumerate(track.states + UNKNOWN)}}
            choices = []
            if track in STAND_INS:
                other, meanings = STAND_INS[track]
                columns[other.name] = {ord(UNKNOWN): size}
                for letter, allowed in meanings.items():
                    choices.append([track.states.index(state) for state in allowed])
                    code = choices[-1][0] if len(allowed) == 1 else size + len(choices)
                    columns[other.name][ord(letter)] = code
            if head.taught:
                self.taught[len(self.sets)] = track
            self.sets = [*self.sets, label_sets(size, choices)]
            self._columns.append(columns if head.labels else {})

    @property
    def width(self) -> int:
        return self.features.width

    def chains(self, examples: Sequence[Protein], rng: np.random.Generator | None = None) -> Chains:
        if rng and self.hide_profile:
            examples = [self._vary_profile(protein, rng) for protein in examples]
        if rng and self.mutate:
            examples = [relative(p, self.mutate, rng) if p.has_profile else p for p in examples]
        return encode(self.features, examples)

    def _vary_profile(self, protein: Protein, rng: np.random.Generator) -> Protein:
        """The protein with no profile, or with a random one of its kinds."""
        hidden = [kind for kind in PROFILE_KINDS if kind in protein.arrays]
        if hidden and rng.random() >= self.hide_profile:
            del hidden[rng.integers(len(hidden))]
        arrays = {kind: array for kind, array in protein.arrays.items() if kind not in hidden}
        return replace(protein, arrays=arrays)

    def codes(self, examples: Sequence[Protein]) -> list[NDArray[np.uint16]]:
        heads = []
        for columns, unknown in zip(self._columns, self.states, strict=True):
            codes = np.full(sum(map(len, examples)), unknown, np.uint16)
            for name, table in columns.items():
                text = "".join([p.labels.get(name) or UNKNOWN * len(p) for p in examples])
                given = np.frombuffer(text.translate(table).encode("utf-16-le"), np.uint16)
                codes = np.where(codes == unknown, given, codes)
            heads.append(codes)
        return heads

    def labels(self, examples: Sequence[Protein], shares: NDArray[Any] | None = None) -> Labels:
        taught = {index: targets(examples, track) for index, track in self.taught.items()}
        return super().labels(examples, shares)._replace(targets=taught)

    def is_labelled(self, example: Protein) -> bool:
        """Whether it has a label to learn from. Letters outside an alphabet are refused."""
        labelled = False
        for columns, weight in zip(self._columns, self.weights, strict=True):
            for name, table in columns.items():
                letters = set(example.labels.get(name, ""))
                if foreign := [letter for letter in letters if ord(letter) not in table]:
                    raise InputError(
                        f"{example.origin}: {name} of {example.id} has the label "
                        f"{min(foreign)!r}, which is not one of {''.join(map(chr, table))}"
                    )
                labelled |= bool(weight and letters - {UNKNOWN})
        return labelled


def family_of(protein: Protein) -> str:
    """Its cluster; without one, its sequence, unless it has none, as in a `.feat` file."""
    return protein.cluster or (protein.sequence if protein.sequence.strip("X") else protein.id)


def first_of_each_family(proteins: Iterable[Protein]) -> list[Protein]:
    firsts: dict[str, Protein] = {}
    for protein in proteins:
        firsts.setdefault(family_of(protein), protein)
    return list(firsts.values())


class Tables:
    """The proteins of every table that a recipe names."""

    def __init__(self, recipe: Recipe) -> None:
        if not all(stage.tables for stage in recipe.stages):
            raise InputError("nothing to train on: give a table, or list tables in the recipe")
        self.recipe = recipe
        self.proteins = {path: read_table(path) for path in recipe.paths}
        paths = dict.fromkeys(table.path for stage in recipe.stages for table in stage.tables)
        self.training = [protein for path in paths for protein in self.proteins[path]]

    def tracks(self, known: Sequence[Track], taught: Sequence[Track] = ()) -> list[Track]:
        """The recipe's tracks, or else the tables', with `ss3` left to an `ss8` head.

        An alphabet comes from the recipe, from `known`, or from the letters in the tables. A
        taught head's comes from the recipe or from `taught`.
        """
        seen: dict[str, set[str]] = {}
        for protein in self.training:
            for name, text in protein.labels.items():
                seen.setdefault(name, set()).update(text)
        letters = {name: "".join(sorted(found - {UNKNOWN})) for name, found in seen.items()}
        present = [name for name in letters if letters[name]]
        folded = SS8.name in present or SS8 in known
        defaults = dict.fromkeys(SS8.name if n == SS3.name and folded else n for n in present)
        alphabets = letters | dict(TRACKS.values()) | dict(known)
        tracks = []
        for name, head in (self.recipe.tracks or dict.fromkeys(defaults, Head())).items():
            column = head.column or name
            offered = alphabets | dict(taught) if head.taught else alphabets
            track = Track(column, head.states or offered.get(column, ""))
            if column in TRACKS and sorted(track.states) == sorted(TRACKS[column].states):
                track = TRACKS[column]  # Their order is what `ss3` and the writers rely on.
            tracks.append(Track(name, track.states))
            stand_in = STAND_INS[track][0] if track in STAND_INS else track
            if not head.taught and track.name not in present and stand_in.name not in present:
                raise InputError(f"no training table has labels for the track {track.name}")
            if len(set(track.states) - {UNKNOWN}) != len(track.states):
                raise InputError(f"the states of {track.name} must differ, and not be {UNKNOWN}")
        if not tracks:
            raise InputError(f"{self.recipe.paths[0]}: no labels to train on")
        return tracks

    def datasets(
        self, task: ProteinTask, teachers: Mapping[str, Teacher]
    ) -> tuple[list[Dataset], Dataset]:
        """The data of each stage, and the validation data.

        That is the validation tables, and a chain of each family held out of the last stage.
        """
        usable = {
            path: [protein for protein in proteins if task.is_labelled(protein)]
            for path, proteins in self.proteins.items()
        }
        plain = [t.path for stage in self.recipe.stages for t in stage.tables if not t.teacher]
        for path in plain + self.recipe.validation:
            if not usable[path]:
                raise InputError(f"{path}: no labels for {', '.join(task.names)}")
        stages = [
            self._stage(stage, usable, teachers, task.taught.values())
            for stage in self.recipe.stages
        ]
        scored = [protein for path in self.recipe.validation for protein in usable[path]]
        for table in self.recipe.stages[-1].tables:
            if table.validate:
                held = [p for p in usable[table.path] if self._is_held_out(family_of(p))]
                scored += first_of_each_family(held)
        if not all(stages) or (self.recipe.holdout and not scored):
            raise InputError(f"too few families to hold out {self.recipe.holdout:.1%} of them")
        return stages, Dataset([Source(scored, range(len(scored)))])

    def _stage(
        self,
        stage: Stage,
        usable: dict[str, list[Protein]],
        teachers: Mapping[str, Teacher],
        taught: Collection[Track],
    ) -> Dataset:
        sources: list[Source] = []
        for table in stage.tables:
            offered = (self.proteins if table.teacher else usable)[table.path]
            proteins = [p for p in offered if not self._is_held_out(family_of(p))]
            if table.families:
                taken = {family for source in sources for family in source.families}
                fresh = (protein for protein in proteins if family_of(protein) not in taken)
                proteins = first_of_each_family(fresh)[: table.families]
            if table.teacher:
                if not proteins:
                    raise InputError(f"{table.path}: no family is left for its teacher to teach on")
                proteins = teachers[table.teacher].teach(proteins, taught)
            families = [family_of(protein) for protein in proteins]
            sources.append(Source(proteins, families, table.weight))
        return Dataset(sources)

    def _is_held_out(self, family: str) -> bool:
        """Decided by the family's name alone, so that all tables, stages and models agree."""
        digest = hashlib.sha256(family.encode(errors="surrogateescape")).digest()
        return int.from_bytes(digest[:4]) < self.recipe.holdout * 2**32

    def digest(self) -> str:
        """A hash of everything that was read."""
        digest = hashlib.sha256()
        for proteins in self.proteins.values():
            for protein in proteins:
                digest.update(ascii((protein.sequence, protein.labels, protein.cluster)).encode())
                for kind, array in sorted(protein.arrays.items()):
                    digest.update(ascii(kind).encode() + array.tobytes())
            digest.update(b"\n")
        return digest.hexdigest()
