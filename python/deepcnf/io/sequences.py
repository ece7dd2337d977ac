"""What counts as a protein sequence, whichever file or library it comes from."""

import os
import re
import string
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from deepcnf.errors import InputError
from deepcnf.io.text import split_name
from deepcnf.records import MAX_RESIDUES, Protein

MAX_ID = 10_000
"""Characters in an id."""

FASTA_SUFFIXES = (".fasta", ".fa", ".faa", ".fas", ".fsa", ".mfa", ".pep", ".aa", ".seq", ".txt")

_FILE_SUFFIXES = {
    *FASTA_SUFFIXES, ".tsv", ".csv", ".pssm", ".mtx", ".hhm", ".tgt", ".a3m", ".a2m", ".sto",
    ".stk", ".stockholm", ".pdb", ".cif", ".dssp",
}  # fmt: skip

LAYOUT = (string.whitespace + string.digits).encode()
"""Spacing and position numbers, which carry no residues."""

_FOREIGN = re.compile(r"[^A-Za-z*.\-\s0-9]")
_NOT_RESIDUES = LAYOUT + b"-."
# One pass raises the case and marks what is foreign as NUL.
_UPPER = bytes(
    ord(c.upper()) if c in string.ascii_letters + "*" else 0 for c in map(chr, range(256))
)
_SEQ_RECORD = ("Bio", "SeqRecord")
_BARE_SEQUENCES = {("Bio", "Seq"), ("Bio", "MutableSeq"), ("biotite", "ProteinSequence")}


def refusal(origin: str, id: str, reason: str) -> InputError:
    """The error for one record."""
    return InputError(f"{origin}{': ' if origin else ''}{id[:80]!r} {reason}")


def residues_of(text: str) -> str:
    """The letters and stops of `text` in upper case, with NUL for any foreign character."""
    if not text.isascii():  # Text pasted from a page has no-break spaces.
        text = re.sub(r"\s", "", text)
    return text.encode("ascii", "replace").translate(_UPPER, _NOT_RESIDUES).decode()


def make_protein(id: str, text: str, origin: str = "") -> Protein:
    """A protein from a sequence as people write it, with gaps, numbers or a final stop."""
    sequence = residues_of(text).removesuffix("*")
    if len(id) > MAX_ID:
        raise refusal(origin, id, f"starts an id over the limit of {MAX_ID:,} characters")
    if "\0" in sequence and (foreign := _FOREIGN.search(text) or re.search("[\x1c-\x1f]", text)):
        position = sequence.index("\0") + 1
        raise refusal(origin, id, f"has {foreign[0]!r} at residue {position}, not an amino acid")
    if not sequence:
        raise refusal(origin, id, "has no residues")
    if len(sequence) > MAX_RESIDUES:
        raise too_long(origin, id)
    return Protein(id, sequence, origin=origin)


def too_long(origin: str, id: str) -> InputError:
    return refusal(origin, id, f"is over the limit of {MAX_RESIDUES:,} residues")


def as_protein(source: Any, default_id: str = "protein") -> Protein:
    """A validated protein from a string, a `Protein`, or a Biopython, Biotite or pyhmmer object."""
    if isinstance(source, str):
        if "." in source and split_name(source)[1] in _FILE_SUFFIXES:
            raise InputError(f"{source[-80:]!r} is a file name: pass it to read_proteins first")
        return make_protein(default_id, source)
    if isinstance(source, Protein):
        # A final stop is kept here: it is what is left of two, and has its labels and rows.
        stop = "*" if source.sequence.endswith("*") else ""
        sequence = make_protein(source.id, source.sequence + stop, source.origin).sequence
        return source if sequence == source.sequence else replace(source, sequence=sequence)
    id, text = _foreign_sequence(source)
    return make_protein(id or default_id, text)


def as_proteins(sources: Iterable[Any]) -> Iterator[Protein]:
    """Each of many, lazily. What would yield its letters, keys or headings is refused at once."""
    one = _kinds(sources) & {_SEQ_RECORD, *_BARE_SEQUENCES}
    if one or isinstance(sources, str | bytes | os.PathLike) or not isinstance(sources, Iterable):
        raise InputError("predict_many takes many proteins, such as read_proteins(FILE)")
    if isinstance(sources, Mapping) or hasattr(sources, "columns"):
        raise InputError("predict_many takes a dict's values() or a frame's column, not the whole")
    return (as_protein(source, f"protein{k}") for k, source in enumerate(sources, 1))


def _kinds(source: Any) -> set[tuple[str, str]]:
    """The library and name of each class of an object, without importing that library."""
    return {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(source).__mro__}


def _foreign_sequence(source: Any) -> tuple[str, str]:
    """The id and letters of another library's object."""
    kinds = _kinds(source)
    if _SEQ_RECORD in kinds:
        return source.id if source.id != "<unknown id>" else "", str(source.seq or "")
    if kinds & _BARE_SEQUENCES:
        return "", str(source)
    if ("pyhmmer", "DigitalSequence") in kinds and source.alphabet.is_amino():
        return _foreign_sequence(source.textize())
    if ("pyhmmer", "TextSequence") in kinds:
        name = source.name  # bytes before pyhmmer 0.12
        return name.decode() if isinstance(name, bytes) else name, source.sequence
    raise InputError(f"expected a protein sequence, not a {type(source).__name__}")
