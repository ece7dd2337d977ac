"""`deepcnf export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from deepcnf.cli.common import report


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model",
        nargs="?",
        default="sequence",
        metavar="MODEL",
        help="a bundled model or a model file (default: sequence)",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE.onnx",
        help="default: the model's name, in this folder; FILE.onnx.json gets the transitions, "
        "alphabets and feature recipe",
    )


def run(args: Namespace) -> int:
    from deepcnf.export import export

    output = args.output or f"{Path(args.model).stem}.onnx"
    report(f"wrote {output} and {export(args.model, output)}")
    return 0
