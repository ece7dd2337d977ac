"""Tables with a row a protein: ours, and what spreadsheets make of them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from deepcnf.errors import InputError
from deepcnf.io.sequences import make_protein, refusal
from deepcnf.io.text import MAX_LINE, Text
from deepcnf.records import TRACKS, UNKNOWN, Protein

MAX_COLUMNS = 20_000
"""Cells in a row; a spreadsheet has 16,384."""

_DELIMITERS = "\t,;|"
# In order of preference. UniProt's downloads call their ids `Entry`.
_ID_NAMES = ("id", "entry", "accession", "identifier", "protein_id", "name", "protein")
_SEQUENCE_NAMES = ("sequence", "seq", "protein_sequence")
NOT_TRACKS = {"", "id", "sequence", "cluster", "helix", "strand", "confidence", "neff", "model"}
_NOT_LABELS = re.compile(r" |^[-+]?\d+[.,]\d+(?:[eE][-+]?\d+)?$")  # Prose, or a measurement.
_FORMULA_STARTS = ("=", "+", "-", "@", "'")
_LOOPS = {"ss8": str.maketrans(" -~CP", "LLLLL"), "ss3": str.maketrans(" -~L", "CCCC")}


def escape_cell(text: str) -> str:
    """Keep a spreadsheet from running `text` as a formula."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def unescape_cell(cell: str) -> str:
    """The inverse of `escape_cell`."""
    return cell[1:] if cell.startswith("'") and cell.startswith(_FORMULA_STARTS, 1) else cell


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


class Row(NamedTuple):
    """A protein, and its other cells by the name of their column."""

    protein: Protein
    cells: dict[str, str]


def find_header(head: str) -> Header | None:
    """The line that names a sequence column, unless the text is FASTA with a title."""
    # A title may itself be `Protein sequence`, so a line with more headings goes first.
    return max(_headers(head), key=lambda h: len(h.names) - h.names.count("") > 1, default=None)


def _headers(head: str) -> Iterator[Header]:
    lines = head.split("\n", 100)[:100]
    for number, line in enumerate(lines, 1):
        if line.lstrip().startswith(">"):
            return
        if "seq" not in line.lower():
            continue
        below = next(filter(str.strip, lines[number:]), "")
        for delimiter in [mark for mark in _DELIMITERS if mark in line] or "\t":
            try:
                names = _column_names(_split(line, delimiter, iter(())))
            except ValueError:
                continue
            is_title = below.startswith(">") and below.count(delimiter) < max(len(names) - 1, 1)
            if set(names).intersection(_SEQUENCE_NAMES) and not is_title:
                yield Header(number, delimiter, names)


def read_rows(text: Text) -> Iterator[Row | InputError]:
    """Each row's protein and cells, or the error that it has."""
    header = find_header(text.head)
    if header is None:
        raise InputError(f"{text.name}: expected a table with a 'sequence' column")
    names = header.names
    if len(set(filter(None, names))) < len(names) - names.count(""):
        raise InputError(f"{text.name}, line {header.line}: two columns have the same name")
    id_name = next((name for name in _ID_NAMES if name in names), None)
    sequence_name = next(name for name in _SEQUENCE_NAMES if name in names)
    lines = enumerate(text, 1)
    following = (line for _, line in lines)
    count = 0
    for number, line in lines:
        if number <= header.line or line.isspace():
            continue
        origin = f"{text.name}, line {number}"
        try:
            cells = _split(line.removesuffix("\n"), header.delimiter, following)
        except ValueError as error:  # Where the next row starts is now unknown.
            raise InputError(f"{origin}: {error}") from None
        if _is_filler(cells, names):
            continue
        count += 1
        row = dict(zip(names, cells, strict=False))
        id = " ".join(unescape_cell(row.pop(id_name or "id", "").strip()).split())
        id = id or f"{text.stem}_{count}"
        try:
            if "".join(cells[len(names) :]).strip():
                raise refusal(origin, id, f"has {len(cells)} cells under {len(names)} headings")
            yield Row(_protein(id, row.pop(sequence_name, ""), row, origin), row)
        except InputError as error:
            yield error
    if not count:
        raise InputError(f"{text.name}: the table has no rows")


def read_labelled(text: Text) -> list[Protein]:
    """Every row with its labels and cluster. The first bad row is an error."""
    rows = []
    for row in read_rows(text):
        if isinstance(row, InputError):
            raise row
        rows.append(row)
    names = {name: None for row in rows for name in row.cells}
    tracks = [name for name in names if is_track(name, rows)]
    for protein, cells in rows:
        protein.cluster = cells.get("cluster", "").strip() or None
        for track in tracks:
            if labels := check_labels(track, unescape_cell(cells.get(track, "")), protein):
                protein.labels[track] = labels
    return [row.protein for row in rows]


def _column_names(cells: list[str]) -> list[str]:
    return ["_".join(cell.lstrip("#\ufeff").lower().split()) for cell in cells]


def _too_wide(line: str) -> bool:
    return len(line) > MAX_COLUMNS and max(map(line.count, _DELIMITERS)) >= MAX_COLUMNS


def _split(line: str, delimiter: str, following: Iterator[str]) -> list[str]:
    """The cells of a row. A quoted cell may go on in the `following` lines."""
    if _too_wide(line):
        raise ValueError(f"the row is over the limit of {MAX_COLUMNS:,} cells")
    if '"' not in line:
        return line.split(delimiter)
    import csv

    def lines() -> Iterator[str]:
        yield line + "\n"
        room = MAX_LINE
        for more in following:
            room -= len(more)
            if room < 0 or _too_wide(more):
                break
            yield more

    limit = csv.field_size_limit(MAX_LINE)  # Process-wide, and by default too small for us.
    try:
        return next(csv.reader(lines(), delimiter=delimiter, strict=True))
    except csv.Error:
        raise ValueError("a quotation mark is not closed at the end of its cell") from None
    finally:
        csv.field_size_limit(limit)


def _is_filler(cells: list[str], names: list[str]) -> bool:
    """An empty row, a comment, or the header again, as in tables joined by `cat`."""
    if not any(map(str.strip, cells[1:])) and cells[0].lstrip()[:1] in ("", "#"):
        return True
    return _column_names(cells[:1]) == names[:1] and _column_names(cells) == names


def _protein(id: str, cell: str, others: dict[str, str], origin: str) -> Protein:
    protein = make_protein(id, unescape_cell(cell), origin)
    # A final stop that has a label is a position, as in our output for a record with two stops.
    if cell.endswith("*") and any(len(others.get(name, "")) == len(cell) for name in TRACKS):
        protein.sequence += "*"
    return protein


def is_track(name: str, rows: list[Row]) -> bool:
    """Whether most of a column is a character a residue, so that the rest must be mistakes."""
    if name in TRACKS or name in NOT_TRACKS:
        return name in TRACKS
    fits = [
        abs(len(cell) - len(protein)) <= len(protein) // 25 and not _NOT_LABELS.search(cell)
        for protein, cells in rows
        if (cell := unescape_cell(cells.get(name, "").strip()))
    ]
    return 2 * sum(fits) >= max(len(fits), 1)


def check_labels(track: str, cell: str, protein: Protein) -> str:
    """A cell's validated labels; none if it is empty."""
    # Blanks around the labels are padding, unless they are DSSP's loops.
    labels = cell if track in _LOOPS and len(cell) == len(protein) else cell.strip()
    if labels and len(labels) != len(protein):
        reason = f"has {len(protein)} residues but {len(labels)} {track} labels"
        raise refusal(protein.origin, protein.id, reason)
    pattern, expected = "[^!-~]", "a printable ASCII character"
    if track in TRACKS:
        labels = labels.upper().translate(_LOOPS.get(track, {})) if labels.isascii() else labels
        states = TRACKS[track].states + UNKNOWN
        pattern, expected = f"[^{states}]", f"one of {states}"
    if wrong := re.search(pattern, labels):
        reason = f"has the {track} label {wrong[0]!r} at residue {wrong.end()}, not {expected}"
        raise refusal(protein.origin, protein.id, reason)
    return labels
