"""Scores for people to read, and each protein's scores as a table."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from deepcnf.io.atomic import open_output
from deepcnf.io.writers.base import to_bytes
from deepcnf.io.writers.table import table_row
from deepcnf.records import printable

MAX_STATES_SHOWN = 24
"""A wider confusion matrix would not fit a terminal; it is in the JSON."""


def describe(summary: dict[str, Any]) -> str:
    """A `Scores.summary()` with a `table` entry, as aligned text."""
    return "\n".join(map(printable, _lines(summary)))


def write_per_protein(rows: Sequence[dict[str, Any]], path: str | os.PathLike[str]) -> None:
    """Write the rows of `Scores.per_protein()`; what a protein lacks is an empty cell."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = (["" if row.get(name) is None else str(row[name]) for name in names] for row in rows)
    with open_output(path) as stream:
        stream.writelines(to_bytes(table_row(line)) for line in (names, *cells))


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    tracks = summary["tracks"]
    models = [f"{count:,} by {name}" for name, count in summary["models"].items()]
    yield ", ".join([f"{summary['table']}: {summary['proteins']:,} proteins", *models])
    if "ss3" in tracks:
        mapping = summary["mapping"]
        others = [f"{k} {q3:.1f}" for k, q3 in summary["q3_by_mapping"].items() if k != mapping]
        yield (
            (f"Q8 {summary['q8']:.1f}   " if "ss8" in tracks else "")
            + f"Q3 {summary['q3']:.1f}   SOV {summary['sov']:.1f}   {mapping} mapping"
            + (f" (Q3 {', '.join(others)})" if others else "")
        )
    if summary["one_residue_helices"] is not None:
        yield f"{summary['one_residue_helices']:.1f}% of predicted helices are one residue long"
    if summary["unscored"]:
        yield f"not scored, for want of predictions or labels: {', '.join(summary['unscored'])}"

    heading = ["track", "residues", "accuracy (95%)", "SOV'99 (95%)", "SOV_refine"]
    yield from _table(
        [*heading, "MCC", "AUC", "ECE"], [_track_row(name, track) for name, track in tracks.items()]
    )
    for name, track in tracks.items():
        shown = len(track["states"]) <= MAX_STATES_SHOWN
        rows = [
            [state, _figure(track["precision"][state]), _figure(track["recall"][state])]
            + [f"{count:,}" for count in counts * shown]
            for state, counts in zip(track["states"], track["confusion"], strict=True)
        ]
        called = [f"as {state}" for state in track["states"] * shown]
        yield from _table([f"true {name}", "precision", "recall", *called], rows)
    if summary["by_neff"]:
        rows = [
            ["{} to {}".format(*group["neff"]), f"{group['proteins']:,}"]
            + [_figure(accuracy) for accuracy in group["accuracy"].values()]
            for group in summary["by_neff"]
        ]
        yield from _table(["Neff", "proteins", *tracks], rows)


def _track_row(name: str, track: dict[str, Any]) -> list[str]:
    ranged = [
        "{:.1f} ({:.1f}-{:.1f})".format(track[measure], *track[f"{measure}_interval"])
        for measure in ("accuracy", "sov")
    ]
    small = [_figure(track[measure], 3) for measure in ("mcc", "auc", "calibration_error")]
    return [name, f"{track['residues']:,}", *ranged, _figure(track["sov_refine"]), *small]


def _figure(value: float | None, digits: int = 1) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def _table(heading: list[str], rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    yield ""
    for name, *cells in (heading, *rows):
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
