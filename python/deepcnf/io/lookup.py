"""Finding each protein's profile in a folder, a tar archive, an `.npz` or a single file.

An id is only ever compared with the names that are there, and never becomes part of a path.
"""

import io
import re
import stat
import tarfile
import tempfile
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import IO

from xopen import xopen

from deepcnf.errors import InputError
from deepcnf.io.alignments import MAX_CELLS, MAX_ROWS
from deepcnf.io.arrays import ArrayFile
from deepcnf.io.formats import PROFILE_SUFFIXES
from deepcnf.io.profiles import parse_profile, read_profile
from deepcnf.io.text import Text, open_text, split_name, unpacking
from deepcnf.records import Protein

MAX_ARCHIVE = 10_000_000_000
"""Bytes of profiles in a tar archive, which are unpacked into one temporary file."""

_MAX_HEADER = 1_000_000
_KINDS = PROFILE_SUFFIXES | dict.fromkeys(
    [".a2m", ".afa", ".aln", ".msa", ".mfa", ".fasta", ".fas", ".fa"], "frequencies"
)


class _Member(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        """tarfile's hook for subclasses. It would read a name or header of any size whole."""
        if not self.isfile() and self.size > _MAX_HEADER:
            raise tarfile.ReadError(f"a header is over the limit of {_MAX_HEADER:,} bytes")
        return super()._proc_member(archive)  # type: ignore[misc, no-any-return]


def open_profiles(source: Path, stack: ExitStack) -> Callable[[Protein], None]:
    """A function that gives a protein its arrays, if it has any, until `stack` is closed."""
    if stat.S_ISDIR(source.stat().st_mode):  # Unlike `is_dir`, this reports a missing source.
        return _by_name(source, map(str, source.iterdir()), open_text)
    suffix = split_name(source)[1]
    if suffix == ".npz":
        return stack.enter_context(ArrayFile(source)).add_to
    if suffix not in (".tar", ".tgz"):
        return lambda protein: protein.arrays.update(read_profile(source, protein).arrays)
    spool = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    spans = _unpack(source, spool)

    def open_member(name: str) -> AbstractContextManager[Text]:
        start, size = spans[name]
        spool.seek(start)
        return open_text(io.BytesIO(spool.read(size)), f"{source}/{name}")

    return _by_name(source, spans, open_member)


def _by_name(
    source: Path, names: Iterable[str], open_file: Callable[[str], AbstractContextManager[Text]]
) -> Callable[[Protein], None]:
    """A protein takes each kind of array from the best of the files that are named after it."""
    preference = list(_KINDS)
    files: dict[str, list[str]] = {}
    for name in sorted(filter(_is_profile, names)):
        files.setdefault(split_name(name)[0], []).append(name)
    if not files:
        raise InputError(f"{source}: it holds no profiles or alignments")

    def add(protein: Protein) -> None:
        # People name the file for `sp|P0CG48|UBC_HUMAN` without its bars, or by its accession.
        stems = protein.id, re.sub(r"[^\w.-]", "_", protein.id), *protein.id.split("|")[1:2]
        own = next((files[stem] for stem in stems if stem in files), [])
        for name in sorted(own, key=lambda name: preference.index(split_name(name)[1])):
            if _KINDS[split_name(name)[1]] not in protein.arrays:
                with open_file(name) as text:
                    protein.arrays = parse_profile(text, protein).arrays | protein.arrays

    return add


def _is_profile(name: str) -> bool:
    return split_name(name)[1] in _KINDS


def _unpack(archive: Path, spool: IO[bytes]) -> dict[str, tuple[int, int]]:
    """Copy the profiles to `spool`, as a compressed archive can only be read in order."""
    spans = {}
    with (
        xopen(archive, "rb", threads=0) as stream,
        unpacking(str(archive)),
        tarfile.open(fileobj=stream, mode="r|", tarinfo=_Member) as members,
    ):
        for number, member in enumerate(members, 1):
            if number > MAX_ROWS:
                raise InputError(f"{archive}: over the limit of {MAX_ROWS:,} files; unpack it")
            if not (member.isfile() and _is_profile(member.name)):
                continue
            if member.size > MAX_CELLS or spool.tell() + member.size > MAX_ARCHIVE:
                raise InputError(
                    f"{archive}: over the limit of {MAX_CELLS:,} bytes a file or "
                    f"{MAX_ARCHIVE:,} in all; unpack it"
                )
            if content := members.extractfile(member):
                spans[member.name] = spool.tell(), member.size
                spool.write(content.read())
        # The checksum comes last, and tarfile takes a damaged header for the archive's end.
        while stream.read(1 << 16):
            pass
    return spans
