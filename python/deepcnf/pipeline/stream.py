"""Prediction on a second thread, so that reading and writing overlap with it.

The calling thread keeps every file, child process and signal, so Ctrl-C is answered at once.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import TYPE_CHECKING

from deepcnf.records import Prediction, Protein

if TYPE_CHECKING:
    from concurrent.futures import Future

    from deepcnf.model import Model

QUICK_RESIDUES = 10_000
"""A batch this small is done before a thread pool is imported."""
RESIDUES_IN_FLIGHT = 1_200_000
"""Two batches overlap only if they are this small together, which bounds memory."""


def predict_stream(
    model: Model,
    proteins: Iterable[Protein],
    viterbi: bool,
    progress: Callable[[int], object] = lambda residues: None,
) -> Iterator[Prediction]:
    """The predictions of `model.predict_many`, computed one batch ahead of the caller."""
    with closing(_predict_batches(model, model.batches(proteins), viterbi)) as results:
        for predictions in results:
            progress(sum(map(len, predictions)))
            predictions.reverse()
            while predictions:  # Emptied, so that none is kept while the next batch is made.
                yield predictions.pop()


def _predict_batches(
    model: Model, batches: Iterator[list[Protein]], viterbi: bool
) -> Generator[list[Prediction], None, None]:
    for first in batches:
        if sum(map(len, first)) > QUICK_RESIDUES:
            break
        yield model.predict_batch(first, viterbi=viterbi)
    else:
        return
    from concurrent.futures import ThreadPoolExecutor

    # A run that was given one core takes no more.
    room = RESIDUES_IN_FLIGHT if model.runtime.thread_count() > 1 else 0
    pool = ThreadPoolExecutor(1)
    pending: deque[tuple[Future[list[Prediction]], int]] = deque()
    try:
        for batch in chain([first], batches):
            residues = sum(map(len, batch))
            if pending and pending[0][1] + residues > room:
                yield pending.popleft()[0].result()
            pending.append((pool.submit(model.predict_batch, batch, viterbi=viterbi), residues))
            if len(pending) > 1 or not room:
                yield pending.popleft()[0].result()
        for future, _ in pending:
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
