"""Where `evaluate` and `plot` get their predictions: a model, or a file."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from deepcnf.cli.common import add_runtime_options, progress_bar, runtime_from

if TYPE_CHECKING:
    from deepcnf.records import Prediction, Protein


def add_source_options(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--model",
        metavar="M",
        help="a bundled model or a model file; default: profile where there is one, else sequence",
    )
    add("--predictions", metavar="FILE", help="use these, ours or another tool's, matched by id")
    parser.add_argument("--profiles", metavar="DIR|NPZ", help="profiles or alignments, by id")
    add_runtime_options(parser)


def source_files(args: Namespace) -> list[str | None]:
    return [args.model, args.predictions, args.profiles]


def predictions_for(proteins: Iterable[Protein], args: Namespace) -> Iterator[Prediction]:
    """A prediction for each protein, in order."""
    if args.predictions:
        from deepcnf.evaluation import match_predictions
        from deepcnf.io.predictions import read_predictions

        found = read_predictions(args.predictions)
        yield from match_predictions(list(proteins), found, args.predictions)
        return

    from deepcnf.model import load_model

    model = load_model(args.model, runtime_from(args))
    with progress_bar("proteins") as advance:
        for batch in model.batches(proteins):
            yield from model.predict_batch(batch)
            advance(len(batch))
