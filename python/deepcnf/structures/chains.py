"""A chain as its full sequence, with holes where residues are missing, and its label tracks."""

from dataclasses import dataclass, field
from typing import NamedTuple

from deepcnf.errors import InputError
from deepcnf.records import ACC, AMINO_ACIDS, DISORDER, MAX_RESIDUES, SS8, UNKNOWN

_AREAS = "106 248 157 163 135 198 194 84 184 169 164 205 188 197 136 130 142 227 222 142"
MAX_AREAS = dict(zip(AMINO_ACIDS, map(int, _AREAS.split()), strict=True))
"""The accessible surface of each amino acid when fully exposed, in Å² (Rost & Sander 1994)."""

LONGEST_GAP = 500
"""A longer jump in the author's numbering marks a fusion partner, and counts nothing."""


class Assignment(NamedTuple):
    """What DSSP says of a residue: its state in `SS8`, and its accessible surface in Å²."""

    state: str
    area: int


@dataclass
class Chain:
    """`assignments` and `resolved` hold positions in `letters`, counted from 0.

    `resolved` is None if the file cannot tell which residues an experiment did not see.
    `contradicts_file` is set if the file states a sequence that the atoms do not fit.
    """

    name: str
    letters: list[str] = field(default_factory=list)
    assignments: dict[int, Assignment] = field(default_factory=dict)
    resolved: set[int] | None = None
    contradicts_file: bool = False
    _last_number: int = 0

    def append(self, letter: str, number: int, *, after_break: bool) -> int:
        """Add a residue where the full sequence is not known, and return its position.

        Each number skipped at a break becomes an X, so that its two sides are not neighbours.
        """
        if after_break and self.letters:
            skipped = number - self._last_number - 1
            self.letters += "X" * (skipped if -1 <= skipped <= LONGEST_GAP else 1)
        if len(self.letters) >= MAX_RESIDUES:
            raise InputError(f"chain {self.name} is longer than {MAX_RESIDUES:,} residues")
        self.letters.append(letter)
        self._last_number = number
        return len(self.letters) - 1

    def labels(self) -> dict[str, str]:
        ss8, acc = [UNKNOWN] * len(self.letters), [UNKNOWN] * len(self.letters)
        for position, (state, area) in self.assignments.items():
            ss8[position] = state
            acc[position] = _exposure(self.letters[position], area)
        disorder = UNKNOWN * len(self.letters)
        if self.resolved is not None:
            disorder = "".join("O" if i in self.resolved else "D" for i in range(len(disorder)))
        return {SS8.name: "".join(ss8), ACC.name: "".join(acc), DISORDER.name: disorder}


def _exposure(letter: str, area: int) -> str:
    if letter not in MAX_AREAS:
        return UNKNOWN
    percent = 100 * area / MAX_AREAS[letter]
    return "B" if percent <= 10 else "M" if percent <= 40 else "E"
