"""`deepcnf evaluate`: scores against labelled tables."""

import json
from argparse import ArgumentParser, Namespace
from itertools import chain, islice
from typing import Any

from deepcnf.cli.sources import add_source_options, predictions_for, source_files
from deepcnf.errors import InputError
from deepcnf.records import MAPPINGS


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("tables", nargs="+", metavar="TABLE", help="proteins with their true labels")
    add_source_options(parser)
    add("--mapping", choices=MAPPINGS, default="standard", help="8 states to 3; default: standard")
    add("--json", action="store_true", help="print one line of JSON for each table")
    add("--per-protein", metavar="TSV", help="write each protein's scores")
    add("--plot", metavar="PICTURE", help="draw confusion and calibration, as .png, .svg or .pdf")
    add("--seed", type=int, default=0, metavar="N", help="of the bootstrap intervals; default: 0")


def run(args: Namespace) -> int:
    from deepcnf.evaluation import evaluate
    from deepcnf.evaluation.text import describe, write_per_protein
    from deepcnf.io import read_table
    from deepcnf.io.atomic import check_output, refuse_overwrite
    from deepcnf.io.figures import check_figure_path, save_figure

    if args.seed < 0:
        args.usage_error("--seed cannot be negative")
    for output in (args.per_protein, args.plot):
        refuse_overwrite(output, [*args.tables, *source_files(args)])
    check_output(args.per_protein)
    if args.plot:
        check_figure_path(args.plot)

    summaries: list[dict[str, Any]] = []
    rows = []
    tables = [read_table(table, profiles=args.profiles) for table in args.tables]
    # A file of predictions is read once for all tables, since it may be a pipe.
    given = predictions_for(chain(*tables), args) if args.predictions else None
    for table, proteins in zip(args.tables, tables, strict=True):
        found = islice(given, len(proteins)) if given else predictions_for(proteins, args)
        predictions = list(found)
        try:
            scores = evaluate(proteins, predictions, args.mapping)
        except InputError as error:
            error.add_note(f"while scoring {args.predictions or 'the model'} on {table}")
            raise
        summary = {"table": table} | scores.summary(args.seed)
        print(json.dumps(summary) if args.json else "\n" * bool(summaries) + describe(summary))
        summaries.append(summary)
        if args.per_protein:
            rows += [{"table": table} | row for row in scores.per_protein()]

    if args.per_protein:
        write_per_protein(rows, args.per_protein)
    if args.plot:
        from deepcnf.pictures import draw_scores

        save_figure(draw_scores(summaries), args.plot)
    return 0
