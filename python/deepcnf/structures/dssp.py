"""The classic output of DSSP, which every generation of the program lays out in the same columns.

    #  RESIDUE AA STRUCTURE BP1 BP2  ACC
    2   17 A V  B 3   +A  171   0A  10

Errors here name the line; the caller adds the file.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from deepcnf.errors import InputError
from deepcnf.records import SS8
from deepcnf.structures.chains import Assignment, Chain

HEADER = re.compile(r"^  #  RESIDUE AA STRUCTURE.*", re.MULTILINE)
TITLE = re.compile(r"^=+ Secondary Structure Definition", re.MULTILINE | re.IGNORECASE)
TOTAL = re.compile(r"^([ \d]{5}).*TOTAL NUMBER OF RESIDUES", re.MULTILINE)
STATES = {state: state for state in SS8.states} | dict.fromkeys(" -~CP", "L")
CLASSIC_WIDTH = 136
"""Past this column DSSP 3 adds CHAIN and AUTHCHAIN, which can be longer than one letter."""


class Row(NamedTuple):
    chain: str
    number: int
    letter: str
    assignment: Assignment
    after_break: bool


def is_dssp(text: str) -> bool:
    return bool(TITLE.search(text) or HEADER.search(text))


def read_rows(text: str) -> list[Row]:
    """The residues, checked against the count that the file states."""
    header = HEADER.search(text)
    if not header:
        raise InputError("this DSSP file is cut off before its residues")
    rows = list(_rows(text, header))
    total = TOTAL.search(text, 0, header.start())
    if total and total[1].strip().isdecimal() and len(rows) < int(total[1]):
        raise InputError(f"this DSSP file is cut off: {len(rows)} of {int(total[1])} residues")
    return rows


def read_chains(text: str) -> list[Chain]:
    """The chains of a DSSP file, which knows nothing of the residues that it did not see."""
    chains: dict[str, Chain] = {}
    for row in read_rows(text):
        chain = chains.setdefault(row.chain, Chain(row.chain))
        position = chain.append(row.letter, row.number, after_break=row.after_break)
        chain.assignments[position] = row.assignment
    if not chains:
        raise InputError("this DSSP file lists no residues; label the structure itself instead")
    return list(chains.values())


def _rows(text: str, header: re.Match[str]) -> Iterator[Row]:
    long_names = "AUTHCHAIN" in header[0]
    first = text.count("\n", 0, header.end()) + 1
    after_break = False
    for line_number, line in enumerate(text[header.end() :].split("\n"), first):
        if line[13:14] == "!":
            after_break = True
        elif line.strip():
            try:
                yield _row(line, long_names, after_break)
            except (ValueError, LookupError):
                raise InputError(f"line {line_number} is not a DSSP residue line") from None
            after_break = False


def _row(line: str, long_names: bool, after_break: bool) -> Row:
    letter = line[13]
    if not (letter.isascii() and letter.isalpha()) or len(line) < 38:
        raise ValueError(line)
    names = line[CLASSIC_WIDTH:].split() if long_names else []
    chain = names[1] if len(names) > 1 else line[11].strip()
    # The two cysteines of a disulphide bridge share a lower-case letter.
    letter = "C" if letter.islower() else letter
    assignment = Assignment(STATES[line[16]], int(line[34:38]))
    return Row(chain, int(line[5:10]), letter, assignment, after_break)
