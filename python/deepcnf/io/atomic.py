"""Files that appear whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from deepcnf.errors import InputError


def refuse_overwrite(
    output: str | os.PathLike[str] | None, inputs: Iterable[str | os.PathLike[str] | None]
) -> None:
    """Raise if `output` is one of `inputs` under any name, or a file in a folder among them.

    `-` is a standard stream, which the shell may have opened on a file; None is ignored.
    """
    if output in (None, "-") or not (target := Path(output).resolve()).exists():
        return
    if not target.is_file() and not target.is_dir():
        return
    for name in filter(None, inputs):
        source = Path("/dev/stdin" if name == "-" else name)
        if not source.exists():
            continue
        if source.samefile(target):
            raise InputError(f"{output}: the output would overwrite an input")
        if target.is_file() and source.samefile(target.parent):
            raise InputError(f"{output}: the output would overwrite a file of the input {name}")


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` if the block succeeds.

    The temporary name keeps the extension. A device or a pipe is written directly.
    """
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)
        return
    target = Path(path).resolve()
    temporary = target.with_name(f".partial-{os.urandom(4).hex()}{target.suffix}")
    try:
        temporary.touch()
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        yield temporary
        with temporary.open("rb") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):
            error.filename = os.fspath(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)
