import pytest

from newtoncg.data.corpora.split import plain
from newtoncg.errors import InputError
from newtoncg.tasks.families.run import prepare
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from tests.pairs import reversals, write_pairs


@pytest.fixture
def corpus_of(tmp_path):
    def read(pairs, **settings):
        path = write_pairs(tmp_path / "pairs.tsv", pairs)
        return prepare(Data(str(path)), TrainSettings(task="translate", **settings))

    return read


def test_every_copy_of_a_source_stays_on_one_side(corpus_of):
    pairs = reversals(40)
    copies = [(source.upper().replace(" ", "  "), f"{target} again") for source, target in pairs]
    corpus = corpus_of(pairs + copies + pairs, validation=0.25)
    assert (corpus.train_rows, corpus.validation_rows) == (90, 30)
    assert {*map(plain, corpus.training.sources)}.isdisjoint(map(plain, corpus.validation.sources))


def test_a_pair_and_its_reverse_stay_on_one_side(corpus_of):
    pairs = [(f"a {n}", f"b {n}") for n in range(40)]
    corpus = corpus_of(pairs + [pair[::-1] for pair in pairs], validation=0.25)
    assert (corpus.train_rows, corpus.validation_rows) == (60, 20)
    assert {*corpus.training.sources}.isdisjoint(corpus.validation.targets)


def test_empty_and_long_pairs_are_skipped_and_counted(corpus_of, caplog):
    bad = [("", "empty"), ("Eins " * 5, "Eins"), ("Eins", "Eins " * 5)]
    corpus = corpus_of(reversals(40) + bad, max_length=4)
    assert (corpus.train_rows + corpus.validation_rows, corpus.skipped) == (40, 3)
    assert "Skipped 2 pairs with a side of more than 4 tokens" in caplog.text
    with pytest.raises(InputError, match="raise --max-length"):
        corpus_of(reversals(40), max_length=1)


def test_a_validation_file_teaches_no_subwords(corpus_of, tmp_path, caplog):
    pairs = reversals(40)
    other = write_pairs(tmp_path / "other.tsv", [("unseen unseen", "unseen"), pairs[0]])
    corpus = corpus_of(pairs, validation=other)
    assert (corpus.train_rows, corpus.validation_rows) == (40, 2)
    assert len(corpus.validation.target_ids[0]) > len("unseen")
    assert "1 of its texts are also training texts" in caplog.text


def test_the_limit_samples_by_the_seed(corpus_of):
    first, again, other = (corpus_of(reversals(90), limit=20, seed=seed) for seed in (0, 0, 1))
    assert first.train_rows + first.validation_rows == 20
    assert first.training.sources == again.training.sources != other.training.sources
