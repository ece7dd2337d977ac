"""What every output format is: a head, a body for each block of predictions, and a tail."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, BinaryIO, TypeVar

from xopen import xopen

from deepcnf.records import SS3, Prediction, Track

if TYPE_CHECKING:
    from pathlib import Path

Block = Sequence[Prediction]
Record = TypeVar("Record", bound=Sized)

RECORD_WEIGHT = 16
"""What a record adds to a block beside its residues, so that tiny ones fill a block too."""


def blocks(
    records: Iterable[Record], residues: int, weigh: Callable[[Record], int] = len
) -> Iterator[list[Record]]:
    """Group records at points that depend on the records alone, not on the thread count."""
    block, size = [], 0
    for record in records:
        block.append(record)
        size += weigh(record) + RECORD_WEIGHT
        del record  # The largest is 64 MB, which must be gone before the next one is made.
        if size >= residues:
            yield block
            block, size = [], 0
    if block:
        yield block


def to_bytes(text: str) -> bytes:
    """UTF-8, but for the bytes of an id that were not UTF-8, which come out as they went in."""
    return text.encode("utf-8", "surrogateescape")


class Writer:
    """A format for predictions of `tracks`, with `compression` an extension such as `gz`.

    A writer keeps no state, and each block is compressed on its own. So a file can be cut after
    any block and continued by another process, to the same bytes.
    """

    block_residues = 1 << 16
    converts = False
    """Whether `append` makes an interim file, which costs a second pass in `finish`."""
    suffixes: tuple[str, ...] = ()
    """The extensions of each protein's own files, in a format that has those."""

    def __init__(self, tracks: Sequence[Track], compression: str = "") -> None:
        self.tracks, self.compression = list(tracks), compression
        self.names = [track.name for track in tracks]
        self.values = ["helix", "strand"] * (SS3 in self.tracks) + ["confidence", "neff"]

    def spelt_values(self, prediction: Prediction) -> dict[str, str]:
        """A protein's `values` to three decimals; one that it lacks is empty."""
        numbers = {name: getattr(prediction, name) for name in self.values}
        return {name: "" if x is None else f"{x:.3f}" for name, x in numbers.items()}

    def head(self) -> bytes:
        return b""

    def body(self, block: Block, start: int) -> Iterable[bytes]:
        """A block's bytes, in pieces of a few megabytes at most. `start` proteins came before."""
        raise NotImplementedError

    def tail(self, count: int) -> bytes:
        """What ends a file of `count` proteins."""
        return b""

    def compressing(self, stream: BinaryIO) -> AbstractContextManager[BinaryIO]:
        """A stream that adds one compressed member to `stream`, and leaves that open."""
        if not self.compression:
            return nullcontext(stream)
        return xopen(stream, "wb", compresslevel=1, threads=0, format=self.compression)

    def append(self, stream: BinaryIO, block: Block, start: int) -> None:
        with self.compressing(stream) as sink:
            if start == 0:
                sink.write(self.head())
            sink.writelines(self.body(block, start))

    def end(self, stream: BinaryIO, count: int) -> None:
        if count == 0:
            self.append(stream, [], 0)
        if tail := self.tail(count):
            with self.compressing(stream) as sink:
                sink.write(tail)

    def write(self, predictions: Iterable[Prediction], stream: BinaryIO) -> None:
        """Write a whole file."""
        count = 0
        for block in blocks(predictions, self.block_residues):
            self.append(stream, block, count)
            count += len(block)
            block.clear()
        self.end(stream, count)

    def finish(self, path: Path) -> Path:
        """The finished file, given the one that `append` and `end` have made."""
        return path
