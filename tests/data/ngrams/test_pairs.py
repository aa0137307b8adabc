import numpy as np
import pytest

from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.data.corpora.split import hold_out
from newtoncg.data.ngrams.pairs import PairFeatures
from newtoncg.data.options import ReadOptions
from newtoncg.data.text.pairing import join_pair, sides
from tests.toy import toy_rows

TEXTS = [text for text, _ in toy_rows(40)]
PAIRS = list(map(join_pair, TEXTS, [*TEXTS[1:], ""]))


def test_words_fall_into_only_first_only_second_and_both():
    features, rows = PairFeatures.learn(PAIRS, 1, 10**6)
    width = len(features.vocabularies[0].keys)
    found = (rows[:, : 3 * width].toarray() > 0).reshape(-1, 3, width).sum(axis=2)
    words = [[set(text.split()) for text in side] for side in sides(PAIRS)]
    assert found.tolist() == [
        [len(a - b), len(b - a), len(a & b)] for a, b in zip(*words, strict=True)
    ]


def test_a_pair_s_row_does_not_depend_on_its_batch():
    features, rows = PairFeatures.learn(PAIRS, 2, 50)
    for row in 0, 17, 39:
        alone = features.rows([PAIRS[row]]).toarray()
        np.testing.assert_allclose(alone, rows[[row]].toarray(), atol=1e-6)


def test_pairs_that_share_a_question_are_held_out_together():
    pairs = [join_pair(f"question {n // 4}", f"answer {n}") for n in range(1000)]
    held = hold_out(pairs, ["x"] * 1000, 0.1, 0)
    assert len(held) == 100 == 4 * len({row // 4 for row in held})


@pytest.mark.parametrize(
    ("names", "warned"),
    [("sentence1,sentence2", True), ("Premise,Hypothesis", True), ("title,body", False)],
)
def test_joining_what_looks_like_a_pair_draws_a_warning(tmp_path, caplog, names, warned):
    rows = (f"{a},{b},{n % 2}\n" for n, (a, b) in enumerate(zip(TEXTS, TEXTS[::-1], strict=True)))
    (path := tmp_path / "data.csv").write_text(f"{names},label\n" + "".join(rows))
    read_examples(path, ReadOptions(text_column=("1", "2")))
    assert ("--text-column 1 --pair-column 2" in caplog.text) == warned
