"""Writers of each input format, in the layouts of the programs that make them."""

from types import SimpleNamespace

import numpy as np
import pytest

from deepcnf.io import read_proteins

BLAST_ORDER = "ARNDCQEGHILKMFPSTWYV"
ALPHABETICAL = "ACDEFGHIKLMNPQRSTVWY"


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    """Write text or bytes under a name, in a new folder or beside an earlier file."""

    def write(name, content, beside=None):
        path = (beside.parent if beside else tmp_path_factory.mktemp("input")) / name
        path.unlink(missing_ok=True)  # Overwriting waits for the disk.
        is_text = isinstance(content, str)
        path.write_bytes(content.encode(errors="surrogateescape") if is_text else content)
        return path

    return write


@pytest.fixture(scope="session")
def read():
    """The ids and sequences of an input, and the messages about its bad records."""

    def read(path, **options):
        errors = []
        proteins = read_proteins(path, on_invalid=errors.append, **options)
        return [(p.id, p.sequence) for p in proteins], [str(error) for error in errors]

    return read


@pytest.fixture(scope="session")
def family():
    """A short protein with one random profile, and that profile's text in every format."""
    sequence = "MKWVTFISLLCA"
    rng = np.random.default_rng(0)
    own = np.arange(len(sequence)), [BLAST_ORDER.index(letter) for letter in sequence]
    scores = rng.integers(-12, 2, (len(sequence), 20))
    scores[own] = 11
    percent = rng.multinomial(100, rng.dirichlet(np.full(20, 0.2)), len(sequence))
    percent[0] = 100 * (scores[0] == 11)
    rows = [
        (letter, dict(zip(BLAST_ORDER, s, strict=True)), dict(zip(BLAST_ORDER, p, strict=True)))
        for letter, s, p in zip(sequence, scores, percent, strict=True)
    ]
    texts = {
        "legacy.pssm": pssm_text(rows, 3),
        "plus.pssm": pssm_text(rows, 4),
        "mmseqs.pssm": mmseqs_text(rows),
        "p.mtx": mtx_text(rows),
        "p.hhm": f"HHsearch 1.5\nNAME  p\nLENG  {len(rows)} match states\nSEQ\n>Consensus\n"
        f"{sequence.lower()}\n>p\n{sequence}\n#\n{hmm_rows(rows)}//\n",
        "p.tgt": f"Version 1.1\nSequence Name  = p\nLength   = {len(rows)}\nSequence = {sequence}\n"
        f"{tgt_title('PSP')}{blast_rows(rows, 4)}{tgt_title('HHM')}{hmm_rows(rows)}"
        f"{tgt_title('SS3+SS8+ACC')}",
        "p.a3m": f">p\n{sequence}\n>a\nMRWVaaTYISL---\n>b\n--WITFLSLLCG\n",
        "p.sto": f"# STOCKHOLM 1.0\n#=GF ID p\n\np MKWV--TF\na MRWVaaTY\n#=GR a PP 99999999\n"
        f"b --WI..TF\n\np {sequence[6:]}\na ISL---\nb LSLLCG\n//\n",
        "p.afa": ">p\nMKWV--TFISLLCA\n>a\nMRWVAATYISL---\n>b\n--wi--tflsllcg\n",
    }
    return SimpleNamespace(sequence=sequence, scores=scores, shares=percent / 100, texts=texts)


def blast_rows(rows, width):
    return "".join(
        f"{position:5} {letter}  "
        + "".join(f"{score:{width}}" for score in scores.values())
        + " "
        + "".join(f"{share:4}" for share in percent.values())
        + ("  0.59 0.12\n" if position % 2 else "  0.00      inf\n")
        for position, (letter, scores, percent) in enumerate(rows, 1)
    )


def pssm_text(rows, width):
    letters = "".join(f"{c:>{width}}" for c in BLAST_ORDER) + "".join(
        f"{c:>4}" for c in BLAST_ORDER
    )
    return (
        "\nLast position-specific scoring matrix computed, weighted observed percentages\n"
        f"         {letters}\n{blast_rows(rows, width)}\n"
        "                      K         Lambda\nStandard Ungapped    0.1300     0.3100\n"
    )


def mmseqs_text(rows):
    lines = [["Pos", "Cns", *ALPHABETICAL]]
    lines += [[i, "L", *map(scores.get, ALPHABETICAL)] for i, (_, scores, _) in enumerate(rows)]
    return "Query profile of sequence 0\n" + "".join("\t".join(map(str, c)) + "\n" for c in lines)


def mtx_text(rows):
    lines = [str(len(rows)), "".join(row[0] for row in rows), *["2.670000e-03"] * 12]
    for _, scores, _ in rows:
        cells = [100 * scores[c] if c in scores else -32768 for c in "-ABCDEFGHIKLMNPQRSTVWXYZU*OJ"]
        lines.append("  ".join(map(str, cells)))
    return "\n".join(lines) + "\n"


def hmm_rows(rows):
    text = "HMM    " + "\t".join(ALPHABETICAL) + "\n       M->M\tM->I\n       0\t*\n"
    for position, (letter, _, percent) in enumerate(rows, 1):
        shares = [percent[c] / 100 for c in ALPHABETICAL]
        cells = "\t".join(str(round(-1000 * np.log2(p))) if p else "*" for p in shares)
        text += f"{letter} {position:<4} {cells}\t{position}\n       0\t*\t*\t1000\t0\t0\n\n"
    return text


def tgt_title(name):
    return f"//////////// Original {name} file\n//////////// 2020-1-1  0:0:0\n"
