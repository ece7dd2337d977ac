"""What counts as a protein sequence, whichever file or library it comes from."""

import re
import string
from dataclasses import replace
from typing import Any

from deepcnf.errors import InputError
from deepcnf.io.text import split_name
from deepcnf.records import MAX_RESIDUES, Protein

MAX_ID = 10_000
"""Characters in an id."""

FASTA_SUFFIXES = (".fasta", ".fa", ".faa", ".fas", ".fsa", ".mfa", ".pep", ".aa", ".seq", ".txt")

LAYOUT = (string.whitespace + string.digits).encode()
"""Spacing and position numbers, which carry no residues."""

_FOREIGN = re.compile(r"[^A-Za-z*.\-\s0-9]")
_NOT_RESIDUES = LAYOUT + b"-."
# One pass raises the case and marks what is foreign as NUL.
_UPPER = bytes(
    ord(c.upper()) if c in string.ascii_letters + "*" else 0 for c in map(chr, range(256))
)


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
        if "." in source and split_name(source)[1] in FASTA_SUFFIXES:
            raise InputError(f"{source[-80:]!r} is a file name: pass it to read_proteins first")
        return make_protein(default_id, source)
    if isinstance(source, Protein):
        # A final stop is kept here: it is what is left of two, and has its labels and rows.
        stop = "*" if source.sequence.endswith("*") else ""
        sequence = make_protein(source.id, source.sequence + stop, source.origin).sequence
        return source if sequence == source.sequence else replace(source, sequence=sequence)
    id, text = _foreign_sequence(source)
    return make_protein(id or default_id, text)


def _foreign_sequence(source: Any) -> tuple[str, str]:
    """The id and letters of another library's object, without importing that library."""
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(source).__mro__}
    if ("Bio", "SeqRecord") in kinds:
        return source.id if source.id != "<unknown id>" else "", str(source.seq or "")
    if kinds & {("Bio", "Seq"), ("Bio", "MutableSeq"), ("biotite", "ProteinSequence")}:
        return "", str(source)
    if ("pyhmmer", "DigitalSequence") in kinds and source.alphabet.is_amino():
        return _foreign_sequence(source.textize())
    if ("pyhmmer", "TextSequence") in kinds:
        name = source.name  # bytes before pyhmmer 0.12
        return name.decode() if isinstance(name, bytes) else name, source.sequence
    raise InputError(f"expected a protein sequence, not a {type(source).__name__}")
