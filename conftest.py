import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which is not part of the repository."""
    if not os.environ.get("DEEPCNF_DATA"):
        pytest.skip("set DEEPCNF_DATA to the folder of real data sets")
    return Path(os.environ["DEEPCNF_DATA"]).resolve()


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("DEEPCNF_CACHE", str(tmp_path_factory.mktemp("cache")))
