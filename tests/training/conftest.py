import numpy as np
import pytest

from deepcnf.records import AMINO_ACIDS, MAPPINGS, SS8
from deepcnf.training import checkpoint

TO_SS3 = str.maketrans(SS8.states, MAPPINGS["standard"])


def make_rows(count, seed):
    """Chains whose ss8 follows the next residue, and whose `side` follows the residue itself."""
    rng = np.random.default_rng(seed)
    rows = []
    for k in range(count):
        codes = rng.integers(20, size=rng.integers(15, 40))
        ss8 = "".join("HETL"[code % 4] for code in codes[1:]) + "L"
        rows.append(
            {
                "id": f"p{seed}_{k}",
                "sequence": "".join(AMINO_ACIDS[code] for code in codes),
                "ss8": ss8,
                "ss3": ss8.translate(TO_SS3),
                "side": "".join("io"[int(code < 5)] for code in codes),
                "cluster": f"{seed}-{k // 2}",
            }
        )
    return rows


@pytest.fixture
def table(tmp_path):
    """Write a table with `columns` beside id and sequence, and give its path."""

    def write(name="train", count=60, seed=0, columns=("ss8", "cluster"), edit=None):
        rows = make_rows(count, seed)
        if edit:
            edit(rows)
        names = ["id", "sequence", *columns]
        lines = [names, *([row[name] for name in names] for row in rows)]
        path = tmp_path / f"{name}.tsv"
        path.write_text("".join("\t".join(line) + "\n" for line in lines))
        return path

    return write


@pytest.fixture
def checkpoint_every_step(monkeypatch):
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "WORK_PER_WRITE", 0)
