import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.feature_extraction.text import TfidfTransformer

from newtoncg.data.ngrams.tfidf import learn_scales, weigh

COUNTS = np.random.default_rng(0).poisson(0.7, (30, 12)).astype(np.float32)
COUNTS[3] = 0
TARGETS = np.arange(30) % 3


def test_each_block_is_sublinear_tfidf_of_length_one():
    blocks = [sparse.csr_array(block) for block in np.hsplit(COUNTS, [5])]
    references = [TfidfTransformer(sublinear_tf=True).fit(block) for block in blocks]
    expected = [r.transform(block).toarray() for r, block in zip(references, blocks, strict=True)]
    features = weigh(blocks, [reference.idf_ for reference in references])
    assert features.toarray() == pytest.approx(np.hstack(expected), abs=1e-6)


def test_scales_are_idf_times_the_root_of_the_divergence():
    holders = np.array([(COUNTS[label == TARGETS] > 0).sum(axis=0) for label in range(3)])
    prior = (holders.sum(axis=1, keepdims=True) + 1) / (holders.sum() + 3)
    expected = (
        TfidfTransformer().fit(COUNTS).idf_ * stats.entropy(holders + 2 * prior, prior) ** 0.25
    )
    assert learn_scales(sparse.csr_array(COUNTS), TARGETS, 1) == pytest.approx(expected, rel=1e-5)


def test_rare_ngrams_get_no_weight():
    counts = sparse.csr_array(np.array([[1, 5, 0], [1, 0, 0], [0, 0, 0]], dtype=np.float32))
    assert (learn_scales(counts, np.array([0, 0, 1]), 2) > 0).tolist() == [True, False, False]
