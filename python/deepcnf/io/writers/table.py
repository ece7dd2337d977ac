"""The formats that hold labels but no probabilities: the labelled table, and FASTA."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from deepcnf.io.table import escape_cell
from deepcnf.io.writers.base import Block, Writer, to_bytes


def table_row(cells: Iterable[str]) -> str:
    """A line of a table, in which each cell stays one cell of text."""
    quoted = (
        '"' + cell.replace('"', '""') + '"' if '"' in cell or "\t" in cell or "\n" in cell else cell
        for cell in map(escape_cell, cells)
    )
    return "\t".join(quoted) + "\n"


class TsvWriter(Writer):
    """A row a protein, which `train` and `evaluate` read as it is."""

    def head(self) -> bytes:
        return to_bytes(table_row(["id", "sequence", *self.names, *self.values, "model"]))

    def body(self, block: Block, start: int) -> Iterator[bytes]:
        rows = []
        for p in block:
            labels = [p.labels[name] for name in self.names]
            rows.append(
                table_row([p.id, p.sequence, *labels, *self.spelt_values(p).values(), p.model])
            )
        yield to_bytes("".join(rows))


class FastaWriter(Writer):
    """A record for the sequence, then one for each track, all under the protein's id."""

    def body(self, block: Block, start: int) -> Iterator[bytes]:
        records = []
        for p in block:
            notes = "".join(f" {k}={v}" for k, v in self.spelt_values(p).items() if v)
            records.append(f">{p.id} sequence{notes} model={p.model}\n{p.sequence}\n")
            records += [f">{p.id} {name}\n{p.labels[name]}\n" for name in self.names]
        yield to_bytes("".join(records))
