"""FASTA files, and bare sequences."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from deepcnf.errors import InputError
from deepcnf.io.sequences import make_protein, residues_of, too_long
from deepcnf.io.text import MAX_LINE, Text
from deepcnf.records import Protein

# Files joined by `cat` leave byte-order marks before a header, and MMseqs2 leaves NULs.
_HEADER = re.compile("\n[ \t\ufeff\0]*>(.*)")
_COMMENT = re.compile("\n[ \t\ufeff]*[;#].*")
_SEQUENCE_LINE = re.compile(r"^[A-Za-z*]{25,}\s*?$", re.MULTILINE)


class Entry(NamedTuple):
    """A record as it stands in the file, less its comments.

    The first entry of a file is what precedes any header, and has no `id`. An entry that is too
    long to hold has no `body`.
    """

    line: int
    id: str | None
    body: str | None


def read_entries(text: Text) -> Iterator[Entry]:
    """Split at the headers a block at a time, since a loop over lines would cost far more."""
    line, start, id = 0, 1, None
    pieces: list[str] = []
    size = 0
    for block in text.blocks():
        # Bodies and headers alternate. Each line feed now starts a line instead of ending one.
        for index, part in enumerate(_HEADER.split("\n" + block[:-1])):
            if index % 2:
                if size <= MAX_LINE:
                    yield Entry(start, id, "".join(pieces))
                line += 1
                words = part.split(None, 1)
                start, id, pieces, size = line, words[0] if words else "", [], 0
                continue
            line += part.count("\n")
            if size <= MAX_LINE:
                pieces.append(_COMMENT.sub("", part) if ";" in part or "#" in part else part)
                size += len(part)
                if size > MAX_LINE:
                    yield Entry(start, id, None)
    if size <= MAX_LINE:
        yield Entry(start, id, "".join(pieces))


def read_fasta(text: Text) -> Iterator[Protein | InputError]:
    """Each record's protein, or the error that it has."""
    _refuse_nucleotides(text)
    entries = read_entries(text)
    preamble = next(entries).body
    if preamble is None:
        raise too_long(text.name, text.stem)
    number = 0
    for number, (line, id, body) in enumerate(entries, 1):
        if number == 1 and _SEQUENCE_LINE.search(preamble):
            yield InputError(f"{text.name}, line 1: a sequence with no '>' line above it")
        id, origin = id or f"{text.stem}_{number}", f"{text.name}, line {line}"
        try:
            yield too_long(origin, id) if body is None else make_protein(id, body, origin)
        except InputError as error:
            yield error
    if not number:
        yield _bare_sequence(text, preamble)


def _bare_sequence(text: Text, body: str) -> Protein:
    try:
        protein = make_protein(text.stem, body, f"{text.name}, line 1")
    except InputError as error:
        raise InputError(
            f"{error}; the file has neither a '>' line nor a 'sequence' column"
        ) from None
    if not _is_wrapped(body):
        raise InputError(
            f"{text.name}: its lines may be one protein or several; put a '>NAME' line above "
            "each protein, or a heading 'sequence' above their column"
        )
    return protein


def _is_wrapped(body: str) -> bool:
    """Whether lines are parts of one sequence: not a title, a table or a list of peptides."""
    lines = (residues_of(line[0].replace("-", "X")) for line in re.finditer(".+", body))
    *full, last = [width for line in lines if (width := len(line.removesuffix("*")))] or [0]
    if re.search(r"[A-Za-z]\d*\t[A-Za-z]", body) or len(set(full)) > 1:
        return False
    return not full or (last <= full[0] and (full[0] >= 30 or full[0] % 10 == 0))


def _refuse_nucleotides(text: Text) -> None:
    """Judge by the first records together, as one protein may be nearly all Gly and Ala."""
    start = "\n" + text.head[:20_000]
    bodies = _HEADER.split(_COMMENT.sub("", start))[::2]
    letters = residues_of("".join(bodies[1:] or bodies)).replace("U", "T")
    *bases, unknown = (letters.count(base) for base in "ACGTN")
    if len(letters) >= 12 and all(bases) and sum(bases) + unknown >= 0.9 * len(letters):
        raise InputError(f"{text.name}: this is DNA or RNA; translate it to protein first")
