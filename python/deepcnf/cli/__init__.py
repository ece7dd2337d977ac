"""The `deepcnf` command: it finds the subcommand, and turns a failure into one line.

A subcommand is a module with `configure(parser)` and `run(args) -> int`. Only the one that was
asked for is imported, and it imports the library inside `run`, so `--help` loads no NumPy.
"""

import argparse
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence

from deepcnf import __version__
from deepcnf.cli.common import report
from deepcnf.errors import DeepCNFError

COMMANDS = {
    "predict": "predict secondary structure, accessibility and disorder",
    "train": "train or fine-tune a model on labelled tables",
    "evaluate": "score a model or a file of predictions against known labels",
    "label": "make a labelled table from PDB, mmCIF or DSSP files",
    "compare-encodings": "compare amino-acid encodings on a labelled table",
    "plot": "draw predictions",
    "export": "convert a model to ONNX",
    "info": "describe the models and the backends",
}
# As a shell reports a death by SIGINT and by SIGPIPE.
INTERRUPTED, PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line (by default the process's own) and return the exit status."""
    args = _parse(sys.argv[1:] if argv is None else argv)
    if argv is None:
        # NumPy's BLAS has no work here, and its idle threads would spin against the engine's.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # A job that is cancelled cleans up, and stops its child processes, as on Ctrl-C.
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
    status = _run(args)
    if argv is None:
        gc.freeze()  # Collecting garbage on the way out is a tenth of a short run.
    if status and argv is None:
        try:
            sys.stdout.flush()
        except OSError:
            # Or the interpreter would try again as it exits, and print a second message.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if status == INTERRUPTED:
            os._exit(status)  # An ordinary exit would wait for a kernel on another thread.
    return status


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="deepcnf",
        description="Protein secondary structure by deep convolutional neural fields.",
        epilog="Start with: deepcnf predict proteins.fasta",
    )
    parser.add_argument("--version", action="version", version=f"deepcnf {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        if argv and argv[0] == name:
            module = importlib.import_module(f"deepcnf.cli.{name.replace('-', '_')}")
            module.configure(command)
            command.set_defaults(run=module.run, usage_error=command.error)
            return command.parse_intermixed_args(argv[1:])
    return parser.parse_args(argv)


def _run(args: argparse.Namespace) -> int:
    try:
        status: int = args.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt as error:
        return _fail("interrupted", error, INTERRUPTED)
    except BrokenPipeError as error:
        return _fail("stopped, as the pipe for the output was closed", error, PIPE_CLOSED)
    except MemoryError as error:
        return _fail("error: out of memory", error)
    except DeepCNFError as error:
        return _fail(f"error: {error}", error)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"error: {place}{error.strerror or error}", error)
    return status


def _fail(message: str, error: BaseException, status: int = 1) -> int:
    report("; ".join([f"deepcnf: {message}", *getattr(error, "__notes__", ())]))
    return status
