"""Features of a protein's family."""

import numpy as np

from deepcnf.records import Protein

SOURCES = {}


def neff(protein: Protein) -> float | None:
    for kind in ("frequencies", "hhm"):
        if kind in protein.arrays:
            p = np.asarray(protein.arrays[kind], float)
            return float(np.exp(-(p * np.log(np.maximum(p, 1e-30))).sum(1)).mean())
    return None
