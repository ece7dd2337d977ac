"""One profile or alignment as a protein with arrays, checked against the protein it is for."""

import re
from dataclasses import replace

import numpy as np

from deepcnf.errors import InputError
from deepcnf.io import alignments, matrices
from deepcnf.io.arrays import Array
from deepcnf.io.formats import detect_format
from deepcnf.io.matrices import Profile
from deepcnf.io.sequences import make_protein, refusal
from deepcnf.io.text import AnyPath, Text, open_text
from deepcnf.records import AMINO_ACIDS, Protein

_MATRICES = {
    "pssm": matrices.parse_pssm,
    "mmseqs": matrices.parse_mmseqs,
    "mtx": matrices.parse_mtx,
    "hhm": matrices.parse_hhm,
    "tgt": matrices.parse_tgt,
}
_COLUMNS = np.full(256, -1)
_COLUMNS[list(AMINO_ACIDS.encode())] = range(len(AMINO_ACIDS))


def read_profile(path: AnyPath, query: Protein | None = None) -> Protein:
    """The protein that a profile or alignment describes, named after the file.

    Given the `query` that it should describe, the result is a copy of that with the arrays.
    """
    with open_text(path) as text:
        return parse_profile(text, query)


def parse_profile(text: Text, query: Protein | None = None) -> Protein:
    """As `read_profile`, from an open file."""
    try:
        profile = _parse(text, query.sequence if query else None)
        if query is None:
            return _own_protein(profile, text)
        return replace(query, arrays=query.arrays | _fitted(profile, query.sequence))
    except ValueError as error:
        reason = str(error).removeprefix(f"{text.name}: ")
        if query is None:
            raise InputError(f"{text.name}: {reason}") from None
        raise refusal(query.origin, query.id, f"cannot use {text.name}: {reason}") from None


def _parse(text: Text, query: str | None) -> Profile:
    match detect_format(text):
        case "a3m":
            profile = alignments.parse_a3m(text)
        case "stockholm":
            profile = alignments.parse_stockholm(text, query)
        case "fasta":
            profile = alignments.parse_aligned_fasta(text, query)
        case name if name in _MATRICES:
            profile = _MATRICES[name](text.read())
        case _:
            raise ValueError("it is a table, not a profile or alignment")
    if profile.residues is not None:
        is_letters = re.fullmatch("[A-Z*]+", profile.residues)
        if not is_letters or any(len(a) != len(profile.residues) for a in profile.arrays.values()):
            raise ValueError("its sequence is not a letter for each row")
    return profile


def _own_protein(profile: Profile, text: Text) -> Protein:
    if profile.residues is None:
        raise ValueError(
            "an MMseqs2 PSSM lacks its query; give that as FASTA, and this file with --profiles"
        )
    if not profile.is_whole:
        raise ValueError(
            "it lacks a PSSM's last lines, so it may be cut off; "
            "to have it checked, give the protein as FASTA, and this file with --profiles"
        )
    protein = make_protein(text.stem, profile.residues)
    return replace(protein, arrays=_fitted(profile, protein.sequence), origin=text.name)


def _fitted(profile: Profile, sequence: str) -> dict[str, Array]:
    """The arrays, if they are this sequence's, without the row of a final stop."""
    own = _columns(sequence)
    if profile.residues is None:
        pssm = profile.arrays["pssm"]
        _check_length(len(pssm), sequence)
        # A profile scores its query above zero on the whole, and other sequences below.
        if pssm[own >= 0, own[own >= 0]].sum() < 0:
            raise ValueError("its scores are those of another sequence")
        return profile.arrays
    residues = profile.residues
    if len(residues) > len(sequence):
        residues = residues.removesuffix("*")
    _check_length(len(residues), sequence)
    if residues != sequence:
        # Each program has its own stand-ins for the letters beyond the twenty.
        theirs = _columns(residues)
        for index in np.flatnonzero((own != theirs) & (own >= 0) & (theirs >= 0))[:1]:
            raise ValueError(f"it has {residues[index]} for {sequence[index]}{index + 1}")
    return {kind: array[: len(sequence)] for kind, array in profile.arrays.items()}


def _columns(sequence: str) -> Array:
    return _COLUMNS.take(np.frombuffer(sequence.encode(), np.uint8))


def _check_length(length: int, sequence: str) -> None:
    if length != len(sequence):
        raise ValueError(f"it has {length} residues, and the protein {len(sequence)}")
