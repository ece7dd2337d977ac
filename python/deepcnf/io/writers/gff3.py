"""GFF3: a feature for each protein, and one for each helix, strand and disordered region."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from urllib.parse import quote

import numpy as np

from deepcnf.io.writers.base import Block, Writer, to_bytes
from deepcnf.io.writers.numbers import SLICE
from deepcnf.records import DISORDER, SS3, Prediction, Track

TERMS = {
    SS3: {"H": "peptide_helix", "E": "beta_strand"},
    DISORDER: {"D": "intrinsically_unstructured_polypeptide_region"},
}
"""The Sequence Ontology's name for a run of each state."""


def _escape(text: str) -> str:
    """Percent-encode all but the characters that the specification allows in a seqid."""
    return quote(to_bytes(text), safe=".:^*$@!+_?-|").replace("~", "%7E")


class Gff3Writer(Writer):
    """A model with none of the tracks of `TERMS` gets a region for every run of every track."""

    @cached_property
    def _kinds(self) -> dict[Track, dict[int, tuple[str, str]]]:
        """For each state that is written, the columns around a feature's start, end and score."""
        terms = {track: TERMS[track] for track in self.tracks if track in TERMS} or {
            track: dict.fromkeys(track.states, "polypeptide_region") for track in self.tracks
        }
        return {
            track: {
                track.states.index(letter): (
                    f"\tdeepcnf\t{term}\t",
                    f"\t.\t.\ttrack={_escape(track.name)};state={_escape(letter)}\n",
                )
                for letter, term in named.items()
            }
            for track, named in terms.items()
        }

    def head(self) -> bytes:
        return b"##gff-version 3\n"

    def body(self, block: Block, start: int) -> Iterator[bytes]:
        for p in block:
            seqid, values = _escape(p.id), self.spelt_values(p)
            notes = "".join(f";{name}={value}" for name, value in values.items() if value)
            whole = f"{seqid}\tdeepcnf\tpolypeptide\t1\t{len(p)}\t.\t.\t.\tName={seqid}{notes}"
            yield f"{whole}{f';model={_escape(p.model)}' if p.model else ''}\n".encode()
            yield from chain.from_iterable(self._runs(p, seqid, track) for track in self._kinds)

    def _runs(self, p: Prediction, seqid: str, track: Track) -> Iterator[bytes]:
        """A line for each run of a state, scored by the mean probability of that state."""
        kinds, labels = self._kinds[track], p.labels[track.name]
        letters = np.frombuffer(labels.encode("utf-32-le"), np.uint32)
        edges = np.concatenate([[0], (letters[1:] != letters[:-1]).nonzero()[0] + 1, [len(p)]])
        table = p.probabilities.get(track.name)
        for first in range(0, len(edges) - 1, SLICE):
            cuts = edges[first : first + SLICE + 1]
            starts, ends = cuts[:-1].tolist(), cuts[1:].tolist()
            sums = None if table is None else np.add.reduceat(table[: ends[-1]], starts).tolist()
            lines = []
            for k, (begin, end) in enumerate(zip(starts, ends, strict=True)):
                if kind := kinds.get(state := track.states.find(labels[begin])):
                    score = f"{sums[k][state] / (end - begin):.3f}" if sums else "."
                    lines.append(f"{seqid}{kind[0]}{begin + 1}\t{end}\t{score}{kind[1]}")
            yield "".join(lines).encode()
