import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from deepcnf.errors import InputError
from deepcnf.features import ENCODINGS, Features
from deepcnf.records import AMINO_ACIDS, Protein


def protein(name="p", **arrays):
    return Protein(name, "ACX", arrays=arrays)


def test_there_are_sixteen_encodings():
    assert Features(ENCODINGS).names == list(dict.fromkeys(ENCODINGS))
    assert len(ENCODINGS) == 16


def test_joined_features_lie_side_by_side(encode):
    p = protein(pssm=np.ones((3, 20)))
    for names in (["atchley", "one-hot"], ["one-hot", "profile", "5-bit"]):
        features = Features(names)
        rows = features.encode([p, p])
        assert_array_equal(rows, np.hstack([encode(name, p, p) for name in names]))
        assert (rows.dtype, rows.shape) == (np.float32, (6, features.width))
        assert rows.flags.c_contiguous
        assert features.needs_profile == (features.table is None) == ("profile" in names)
        assert features.encode([]).shape == (0, features.width)


def test_stored_and_pickled_features_need_no_other_file(tmp_path):
    table = tmp_path / "own.csv"
    table.write_text("".join(f"{letter},{k}\n" for k, letter in enumerate(AMINO_ACIDS)))
    features = Features(["profile", f"table:{table}", "array:mine"])
    proteins = [protein(mine=np.ones((3, 2), np.float16))]
    features.prepare(proteins)
    table.unlink()
    recipe, arrays = features.to_stored()
    restored = Features.from_stored(json.loads(json.dumps(recipe)), arrays)
    for copy in (restored, pickle.loads(pickle.dumps(features))):
        assert copy.width == 23 + 1 + 2
        assert_array_equal(copy.encode(proteins), features.encode(proteins))


@pytest.mark.parametrize("name", ["table:own", "protvec:own", "protvec-3mer:own"])
def test_a_stored_recipe_with_a_missing_or_damaged_table_is_refused(name):
    with pytest.raises(InputError, match="missing"):
        Features.from_stored([name], {})
    with pytest.raises(InputError, match="shape"):
        Features.from_stored([name], {"features.0": np.zeros((3, 3))})


def test_a_users_array_passes_through(encode):
    assert encode("array:mine", protein(mine=np.arange(3))).tolist() == [[0], [1], [2]]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({}, "has none"),
        ({"mine": np.ones((3, 3))}, r"not \(3, 2\)"),
        ({"mine": np.ones((2, 2))}, r"not \(3, 2\)"),
        ({"mine": np.full((3, 2), 1e300)}, "not finite"),
    ],
)
def test_a_bad_array_is_refused_by_id(arrays, message, encode):
    with pytest.raises(InputError, match=f"^bad: .*{message}"):
        encode("array:mine", protein(mine=np.ones((3, 2))), protein("bad", **arrays))


@pytest.mark.parametrize("names", [[], [1], ["onehot"], ["array:"], ["one-hot:x"]])
def test_bad_names_are_refused(names):
    with pytest.raises(InputError, match="features"):
        Features(names)


def test_naming_features_imports_nothing_heavy():
    code = (
        "import sys; from deepcnf.features import Features;"
        "print(Features(['one-hot', 'profile', 'esm2-650m']).width,"
        "{'torch', 'transformers', 'huggingface_hub', 'gensim'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1324 set()\n"
