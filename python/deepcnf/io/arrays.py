"""`NAME.KIND.npz` files, which hold an array an id, and the units that arrays are kept in."""

import zipfile
from collections.abc import Container
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from deepcnf.errors import InputError
from deepcnf.io.sequences import refusal
from deepcnf.io.text import split_name, unpacking
from deepcnf.records import AMINO_ACIDS, PROFILE_KINDS, Protein

Array = NDArray[Any]

MAX_VALUES = 200_000_000
"""Numbers in one protein's array: titin's 34,350 residues with embeddings of 5,120."""

HHM_ZERO = 9999
"""What stands for HH-suite's `*` in an array of integers."""


def in_standard_order(values: Array, letters: str) -> Array:
    """The columns of the twenty amino acids, from columns that are headed by `letters`."""
    return values.take([letters.index(letter) for letter in AMINO_ACIDS], axis=1)


def as_frequencies(counts: Array) -> Array:
    """Rows that sum to one. A row in which nothing was seen stays zero."""
    shares = counts.astype(np.float32)
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-30)
    return shares


def as_emissions(scores: Array) -> Array:
    """Probabilities from HH-suite's −1000 log2 p."""
    return np.exp2(scores / -1000).astype(np.float32)


class ArrayFile:
    """An open `NAME.KIND.npz`, read a protein at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        name, _, self.kind = path.stem.rpartition(".")
        if not name and self.kind not in PROFILE_KINDS:
            raise InputError(f"{path}: name it NAME.KIND.npz, as in {path.stem}.pssm.npz")
        with unpacking(str(path)):
            self._archive = zipfile.ZipFile(path)
        self._members = set(self._archive.namelist())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._archive.close()

    def add_to(self, protein: Protein) -> None:
        """Give a protein its array, if it has one here."""
        if f"{protein.id}.npy" in self._members:
            with unpacking(str(self.path)):
                protein.arrays[self.kind] = self._converted(self._load(protein), protein)

    def _load(self, protein: Protein) -> Array:
        """Unlike `np.load`, this checks the shape before it allocates."""
        with self._archive.open(f"{protein.id}.npy") as member:
            if npy.read_magic(member) != (1, 0):  # Later versions are for structured types.
                raise self._refusal(protein, "is not a plain array of numbers")
            shape, is_fortran, dtype = npy.read_array_header_1_0(member)
            is_profile = self.kind in (*PROFILE_KINDS, "pssm2")
            if dtype.kind not in "biuf" or len(shape) not in (1, 2) or min(shape) < 1:
                raise self._refusal(protein, "is not a matrix of numbers")
            rows, width = (*shape, 1)[:2]
            if rows != len(protein) or (is_profile and width != len(AMINO_ACIDS)):
                wanted = (len(protein), len(AMINO_ACIDS) if is_profile else width)
                raise self._refusal(protein, f"has the shape {shape}, not {wanted}")
            if rows * width > MAX_VALUES:
                raise self._refusal(protein, f"is over the limit of {MAX_VALUES:,} numbers")
            values = np.frombuffer(member.read(rows * width * dtype.itemsize), dtype)
        return values.reshape((rows, width), order="F" if is_fortran else "C").copy()

    def _converted(self, values: Array, protein: Protein) -> Array:
        if not np.isfinite(values).all():
            raise self._refusal(protein, "holds NaN or infinity")
        if self.kind in ("frequencies", "hhm") and values.min() < 0:
            raise self._refusal(protein, "holds negative numbers")
        if self.kind == "frequencies":
            return as_frequencies(values)
        if self.kind == "hhm" and values.max() > 1:
            scores = in_standard_order(values, "".join(sorted(AMINO_ACIDS)))
            return as_emissions(np.where(scores == HHM_ZERO, np.inf, scores))
        return values

    def _refusal(self, protein: Protein, reason: str) -> InputError:
        return refusal(protein.origin, protein.id, f"has an array in {self.path} that {reason}")


def add_arrays_beside(table: Path, proteins: list[Protein], skip: Container[str]) -> None:
    """Give the proteins of `NAME.tsv` their arrays from each `NAME.KIND.npz` not skipped."""
    name = split_name(table)[0]
    for path in sorted(table.parent.glob("*.npz")):
        owner, _, kind = path.stem.rpartition(".")
        if owner != name or kind in skip:
            continue
        with ArrayFile(path) as arrays:
            for protein in proteins:
                arrays.add_to(protein)
        found = [protein for protein in proteins if kind in protein.arrays]
        if not found:
            raise InputError(f"{path}: none of its arrays is named after an id of {table}")
        if len({protein.arrays[kind].shape[1] for protein in found}) > 1:
            raise InputError(f"{path}: its arrays differ in their number of columns")
