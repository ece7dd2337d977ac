"""Profiles that list a row of numbers a residue: PSI-BLAST's, MMseqs2's, HH-suite's, RaptorX's.

Each parser takes a file's text, and raises `ValueError` with the reason if it is not sound.
"""

import math
import re
from typing import NamedTuple

import numpy as np

from deepcnf.io.arrays import Array, as_emissions, as_frequencies, in_standard_order
from deepcnf.records import AMINO_ACIDS, MAX_RESIDUES

_NCBI_LETTERS = "-ABCDEFGHIKLMNPQRSTVWXY"
_MTX_SCALE = 100
_MTX_PREAMBLE = 14


class Profile(NamedTuple):
    """`residues` is None if the file does not show the query.

    `is_whole` is false if the file lacks the end mark by which a cut-off one is known.
    """

    residues: str | None
    arrays: dict[str, Array]
    is_whole: bool = True


def parse_pssm(text: str) -> Profile:
    """The ASCII PSSM of legacy PSI-BLAST or BLAST+: scores, then weighted percentages."""
    header = _find(r"^[ \t]*((?:[A-Z][ \t]+){19}[A-Z])\b(.*)", text, "line of column letters")
    body, footer, rest = text[header.end() :].partition("Lambda")
    if "position-specific" in rest:
        raise ValueError("it holds several PSSMs; give each its own file")
    profile = _blast_rows(body.rstrip("K \t"), header[1], bool(header[2].strip()))
    return profile._replace(is_whole=bool(footer))


def _blast_rows(body: str, letters: str, has_percentages: bool) -> Profile:
    fields = {"position": "i4", "residue": "S2", "values": ("i2", 40 if has_percentages else 20)}
    try:
        rows = _table(_lines(body), **fields)
    except ValueError:  # A score of −10 fills a 3-wide column, and so touches the one before it.
        rows = _table(_lines(body.replace("-", " -")), **fields)
    _check_positions(rows, first=1)
    arrays = {"pssm": _ordered(rows["values"][:, :20], letters)}
    if has_percentages:
        if rows["values"][:, 20:].min() < 0:
            raise ValueError("a percentage is negative")
        arrays["frequencies"] = as_frequencies(_ordered(rows["values"][:, 20:], letters))
    return Profile(_residues(rows), arrays)


def parse_mmseqs(text: str) -> Profile:
    """The output of `mmseqs profile2pssm`, which shows the consensus instead of the query."""
    header = _find(r"^Pos\s+Cns\b(.*)", text, "line of column letters")
    body = text[header.end() :].replace("\0", "")
    if "Cns" in body:
        raise ValueError("it holds several PSSMs; give each its own file")
    rows = _table(_lines(body), position="i4", residue="S2", values=("i2", 20))
    _check_positions(rows, first=0)
    return Profile(None, {"pssm": _ordered(rows["values"], header[1])})


def parse_mtx(text: str) -> Profile:
    """The output of `makemat` or PSIPRED's `chkparse`: scaled scores in NCBI's letter order."""
    lines = _lines(text)
    scores = _table(lines[_MTX_PREAMBLE:], values=("i4", len(_NCBI_LETTERS)))["values"]
    _check_length(len(scores), lines[0])
    pssm = in_standard_order(scores, _NCBI_LETTERS).astype(np.float32) / _MTX_SCALE
    return Profile(lines[1].strip(), {"pssm": pssm})


def parse_hhm(text: str) -> Profile:
    """An HH-suite HMM's match emissions."""
    if text.count("\nLENG ") > 1:
        raise ValueError("it holds several HMMs; give each its own file")
    profile = _hmm_rows(text)
    _check_length(len(profile.arrays["hhm"]), _find(r"^LENG\s+(\d+)", text, "LENG line")[1])
    return profile


def _hmm_rows(text: str) -> Profile:
    header = _find(r"^HMM[ \t]+((?:[A-Z][ \t]+){19}[A-Z])", text, "HMM line")
    # After two lines about transitions, each residue has its emissions, then its transitions.
    lines = _lines(text[header.end() :].partition("\n//")[0].replace("*", "inf"), 2)[2::2]
    rows = _table(lines, residue="S2", position="i4", values=("f4", 20), column="i4")
    _check_positions(rows, first=1)
    if not (rows["values"] >= 0).all():
        raise ValueError("an emission score is negative or not a number")
    emissions = as_emissions(_ordered(rows["values"], header[1]))
    return Profile(_residues(rows).replace("-", "X"), {"hhm": emissions})


def parse_tgt(text: str) -> Profile:
    """A RaptorX target, which bundles the rows of a PSSM and of an HMM."""
    blast = _blast_rows(_section("PSP", text), AMINO_ACIDS, has_percentages=True)
    hmm = _hmm_rows(_section("HHM", text))
    length = _find(r"^Length\s*=\s*(\d+)", text, "Length line")[1]
    _check_length(len(blast.arrays["pssm"]), length)
    _check_length(len(hmm.arrays["hhm"]), length)
    return Profile(blast.residues, blast.arrays | hmm.arrays)


def _section(name: str, text: str) -> str:
    title = _find(rf"^/{{12}} Original {name} .*(\s+/{{12}} \d.*)?", text, f"{name} section")
    return text[title.end() :].partition("\n//")[0]


def _find(pattern: str, text: str, what: str) -> re.Match[str]:
    if match := re.search(pattern, text, re.MULTILINE):
        return match
    raise ValueError(f"it has no {what}; is it cut off?")


def _lines(text: str, per_residue: int = 1) -> list[str]:
    """The lines that are not blank."""
    most = (per_residue + 1) * MAX_RESIDUES + 100
    if len(text) > most and text.count("\n") > most:
        raise ValueError(f"it is over the limit of {MAX_RESIDUES:,} residues")
    return list(filter(str.strip, text.split("\n")))


def _table(lines: list[str], **fields: object) -> Array:
    """The leading columns of each line, as a structured array."""
    dtype = np.dtype(list(fields.items()))
    width = sum(math.prod(dtype[name].shape) for name in fields)
    if not lines:
        raise ValueError("it has no rows; is it cut off?")
    try:
        return np.loadtxt(lines, dtype, comments=None, usecols=range(width), ndmin=1)
    except ValueError as error:
        raise ValueError(f"a row of numbers is cut off or damaged ({error})") from None


def _ordered(values: Array, header: str) -> Array:
    letters = "".join(header.split())
    if sorted(letters) != sorted(AMINO_ACIDS):
        raise ValueError("its columns are not the twenty amino acids")
    return in_standard_order(values, letters)


def _residues(rows: Array) -> str:
    return b"".join(rows["residue"].tolist()).decode("latin-1").upper()


def _check_positions(rows: Array, first: int) -> None:
    wrong = np.flatnonzero(rows["position"] != np.arange(first, first + len(rows)))
    if len(wrong):
        raise ValueError(f"the row for position {first + wrong[0]} is missing")


def _check_length(rows: int, stated: str) -> None:
    if str(rows) != stated.strip():
        raise ValueError(f"it has {rows} rows for {stated.strip()[:20]} residues; is it cut off?")
