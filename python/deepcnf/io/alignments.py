"""Alignments (a3m, Stockholm, aligned FASTA), reduced to weighted frequencies.

Weights are position-based (Henikoff & Henikoff 1994), over the columns where the query has a
residue. Each parser raises `ValueError` with the reason if the file is not sound.
"""

import re
import string
from collections.abc import Iterable, Iterator

import numpy as np

from deepcnf.io.arrays import Array, as_frequencies
from deepcnf.io.fasta import read_entries
from deepcnf.io.matrices import Profile
from deepcnf.io.sequences import LAYOUT, residues_of
from deepcnf.io.text import MAX_LINE, Text
from deepcnf.records import AMINO_ACIDS, MAX_RESIDUES

MAX_ROWS = 1_000_000
"""Sequences in an alignment."""

MAX_CELLS = 200_000_000
"""Characters in an alignment's rows and names, gaps and insertions included."""

_ANNOTATIONS = ("ss_", "sa_", "aa_pred", "aa_dssp", "Consensus")
_INSERTIONS = string.ascii_lowercase.encode() + b"."
_ALLOWED = string.ascii_letters.encode() + b"*-.~"
_OTHER = len(AMINO_ACIDS)  # The code of gaps and unknown residues, which are not counted.
_CODES = np.full(256, _OTHER, np.uint8)
_CODES[list((AMINO_ACIDS + AMINO_ACIDS.lower()).encode())] = np.tile(np.arange(_OTHER), 2)
_CHUNK = 1 << 16  # Cells counted at a time, so that the temporaries stay in the cache.


def parse_a3m(text: Text) -> Profile:
    """Upper case and `-` are columns, lower case is inserted, and the query comes first."""
    if re.match(r"\s*#\d+,[\d,]+\s+\d", text.head):
        raise ValueError("it aligns several chains at once; give each chain its own a3m")
    rows = _checked(_fasta_rows(text))
    _, query = next(rows, ("", b""))
    columns = query.translate(None, _INSERTIONS)
    if not re.search(b"[A-Z]", columns):
        raise ValueError("it has no query in upper case")
    cells = bytearray(columns)
    for name, row in rows:
        cells += _as_wide_as(columns, name, row.translate(None, _INSERTIONS))
    residues, frequencies = _profile_of(columns, cells)
    # Nothing is aligned to a residue that the query itself has as an insertion.
    whole = np.frombuffer(query.translate(None, b"-.~"), np.uint8)
    if len(whole) > len(residues):
        aligned, frequencies = frequencies, _weighted_frequencies(whole[None], slice(None))
        frequencies[whole < ord("a")] = aligned
    return Profile(whole.tobytes().decode().upper(), {"frequencies": frequencies})


def parse_aligned_fasta(text: Text, query: str | None) -> Profile:
    """Rows of one length. A lone record is a sequence and no alignment, so it gives no array."""
    rows = list(_checked(_fasta_rows(text)))
    profile = _parse_rows(rows, query)
    return profile if len(rows) > 1 else profile._replace(arrays={})


def parse_stockholm(text: Text, query: str | None) -> Profile:
    """Rows, perhaps in several blocks, up to `//`."""
    rows: dict[str, bytearray] = {}
    for name, piece in _checked(_stockholm_rows(text), max_rows=MAX_CELLS):
        rows.setdefault(name, bytearray()).extend(piece)
        _check_size(len(rows), MAX_ROWS, "sequences")
    return _parse_rows([(name, bytes(rows.pop(name))) for name in list(rows)], query)


def _fasta_rows(text: Text) -> Iterator[tuple[str, str]]:
    for _, id, body in read_entries(text):
        if body is None:
            raise ValueError(f"a row is over the limit of {MAX_LINE:,} characters")
        if id is not None and not id.startswith(_ANNOTATIONS) and not id.endswith("_consensus"):
            yield id, body


def _stockholm_rows(text: Text) -> Iterator[tuple[str, str]]:
    lines = filter(None, map(str.strip, text))
    for line in lines:
        if line == "//":
            if next(lines, "").startswith("# STOCKHOLM"):
                raise ValueError("it holds several alignments; give each its own file")
            return
        if not line.startswith("#"):
            name, *row = line.split(None, 1)
            yield name, "".join(row)
    raise ValueError("it does not end in '//'; is it cut off?")


def _checked(
    rows: Iterable[tuple[str, str]], max_rows: int = MAX_ROWS
) -> Iterator[tuple[str, bytes]]:
    """The rows as bytes, for as long as they are sound and within the limits."""
    cells = 0
    for number, (name, text) in enumerate(rows, 1):
        cells += len(name) + len(text)
        _check_size(number, max_rows, "sequences")
        _check_size(cells, MAX_CELLS, "characters")
        row = text.encode("ascii", "replace").translate(None, LAYOUT + b"\0")
        if foreign := row.translate(None, _ALLOWED):
            raise ValueError(f"the row {name[:80]!r} has {chr(foreign[0])!r}, not an amino acid")
        yield name, row


def _check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise ValueError(f"it is over the limit of {limit:,} {unit}")


def _as_wide_as(query: bytes, name: str, row: bytes) -> bytes:
    if len(row) != len(query):
        raise ValueError(
            f"the row {name[:80]!r} has {len(row)} columns and the query {len(query)}; "
            "is it cut off, not aligned, or an a3m under another suffix?"
        )
    return row


def _parse_rows(rows: list[tuple[str, bytes]], query: str | None) -> Profile:
    """The profile of the row that spells `query`, or else of the first."""
    if not rows:
        raise ValueError("it has no sequences")
    matches = (row for _, row in rows if residues_of(row.replace(b"~", b"").decode()) == query)
    chosen = next(matches, rows[0][1]) if query else rows[0][1]
    residues, frequencies = _profile_of(chosen, b"".join(_as_wide_as(chosen, *row) for row in rows))
    return Profile(residues, {"frequencies": frequencies})


def _profile_of(query: bytes, cells: bytes | bytearray) -> tuple[str, Array]:
    letters = np.frombuffer(query, np.uint8)
    columns = np.flatnonzero((letters != ord("-")) & (letters != ord(".")) & (letters != ord("~")))
    if not len(columns):
        raise ValueError("its query has no residues")
    matrix = np.frombuffer(cells, np.uint8).reshape(-1, len(query))
    return letters[columns].tobytes().decode().upper(), _weighted_frequencies(matrix, columns)


def _weighted_frequencies(matrix: Array, columns: Array | slice) -> Array:
    length = len(matrix[0, columns])
    _check_size(length, MAX_RESIDUES, "residues")
    offsets = np.arange(length) * (_OTHER + 1)
    step = max(_CHUNK // length, 1)

    def chunks() -> Iterator[Array]:
        """For each cell, the flat index of its column and letter in a table."""
        for start in range(0, len(matrix), step):
            yield _CODES.take(matrix[start : start + step, columns]) + offsets

    shares, totals = np.zeros((2, length, _OTHER + 1), np.float32)
    for cells in chunks():
        np.add.at(shares.ravel(), cells.ravel(), np.float32(1))
    shares[:, _OTHER] = 0
    # share = 1 / (copies of this residue in the column × kinds of residue there)
    shares *= np.count_nonzero(shares, axis=1, keepdims=True)
    np.reciprocal(shares, out=shares, where=shares > 0)
    for cells in chunks():
        # weight = the mean share of a row's residues, so that fragments count in full
        own = shares.take(cells)
        weights = own.sum(axis=1) / np.maximum(np.count_nonzero(own, axis=1), 1)
        np.add.at(totals.ravel(), cells.ravel(), np.repeat(weights.astype(np.float32), length))
    return as_frequencies(totals[:, :_OTHER])
