from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from deepcnf.errors import InputError
from deepcnf.features import Features
from deepcnf.records import Protein

WORDS = ["".join(letters) for letters in product("ACD", repeat=3)][1:]
VECTORS = dict(zip(WORDS, np.random.default_rng(0).normal(size=(26, 4)).round(3), strict=True))


def mean(centre=None):
    return np.mean([row for word, row in VECTORS.items() if centre in (None, word[1])], axis=0)


@pytest.fixture(params=["published", "word2vec"])
def vectors(request, tmp_path):
    rows = VECTORS | {"<unk>": [9] * 4, "AXA": [9] * 4}
    head, mark, quote = {
        "published": ("words\td1\td2\td3\td4\n", "\t", '"'),
        "word2vec": (f"{len(rows)} 4\n", " ", ""),
    }[request.param]
    lines = (f"{quote}{mark.join([word, *map(str, row)])}{quote}\n" for word, row in rows.items())
    (tmp_path / "vectors").write_text(head + "".join(lines))
    return tmp_path / "vectors"


def test_a_residue_takes_the_3mer_centred_on_it(vectors, encode):
    first = [mean("A"), VECTORS["ACD"], VECTORS["CDA"], mean("A")]
    second = [mean("C"), VECTORS["CAA"], mean("A"), mean("A"), mean(), mean("D"), mean()]
    rows = encode(f"protvec-3mer:{vectors}", "ACDA", "CAAAXDW", "C")
    assert_allclose(rows, [*first, *second, mean("C")], atol=1e-6)


def test_a_letter_takes_the_mean_of_its_3mers(vectors, encode):
    expected = [mean("A"), mean("C"), mean("D"), mean(), mean(), mean()]
    assert_allclose(encode(f"protvec:{vectors}", "ACDWX*"), expected, atol=1e-6)


@pytest.mark.parametrize("kind", ["protvec", "protvec-3mer"])
def test_stored_vectors_need_no_file(kind, vectors):
    features, proteins = Features([f"{kind}:{vectors}"]), [Protein("p", "ACDAX")]
    vectors.unlink()
    restored = Features.from_stored(*features.to_stored())
    assert_array_equal(restored.encode(proteins), features.encode(proteins))
    assert (restored.table is None) == (kind == "protvec-3mer")


def test_learnt_vectors_repeat_and_group_3mers_that_occur_together(tmp_path):
    pytest.importorskip("gensim")
    rng = np.random.default_rng(0)
    sequences = ["".join(rng.choice(list(letters), 90)) for letters in ["ACDE", "KLMN"] * 40]
    (tmp_path / "in.fa").write_text("".join(f">p\n{sequence}\n" for sequence in sequences))
    from_file, from_training = Features([f"protvec:{tmp_path}/in.fa"]), Features(["protvec"])
    with pytest.raises(InputError, match="no vectors"):
        from_training.encode([Protein("p", "A")])
    from_training.prepare([Protein("p", sequence) for sequence in sequences])
    assert_array_equal(from_file.table, from_training.table)
    a, c, k = from_file.encode([Protein("p", "ACK")])
    assert len(a) == 100
    assert np.linalg.norm(a - c) < np.linalg.norm(a - k) / 2


def test_a_file_without_3mers_is_refused(tmp_path):
    (tmp_path / "vectors").write_text("A 1 2\n")
    with pytest.raises(InputError, match="vectors: no 3-mers"):
        Features([f"protvec:{tmp_path}/vectors"])
