import pytest

from deepcnf.features import Features
from deepcnf.records import Protein


@pytest.fixture
def encode():
    """Encode sequences or proteins under one name, or several joined by `+`."""

    def encode(names, *proteins):
        records = [Protein("p", p) if isinstance(p, str) else p for p in proteins]
        return Features(names.split("+")).encode(records)

    return encode
