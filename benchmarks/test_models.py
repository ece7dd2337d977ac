"""Each bundled model through `predict_many` on one core, with the making of its features."""

from dataclasses import replace

import numpy as np
import pytest

import deepcnf
from deepcnf.errors import UnavailableError
from deepcnf.model.file import bundled_names

PROTEINS = {"esm2-35m": 30, "esm2-650m": 4}


@pytest.mark.parametrize("name", bundled_names())
def test_bundled_model(benchmark, name, sample, tmp_path, monkeypatch):
    """Profiles are made up, since the time does not depend on the values."""
    monkeypatch.setenv("DEEPCNF_CACHE", str(tmp_path))
    model, proteins = deepcnf.load(name, threads=1), sample[: PROTEINS.get(name, 300)]
    if model.features.needs_profile:
        rng = np.random.default_rng(0)
        proteins = [
            replace(p, arrays={"pssm": rng.integers(-8, 9, (len(p), 20), np.int8)})
            for p in proteins
        ]
    try:
        model.predict(min(proteins, key=len))
    except UnavailableError as error:
        pytest.skip(str(error))
    predictions = benchmark.pedantic(lambda: list(model.predict_many(proteins)), rounds=2)
    assert [p.id for p in predictions] == [p.id for p in proteins]
    benchmark.extra_info["rate"] = sum(map(len, proteins)) / benchmark.stats.stats.min
