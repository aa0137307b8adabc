import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA

from newtoncg.data.options import NO_OPTIONS
from newtoncg.errors import InputError
from newtoncg.experiments.study.inputs import read_reviews, read_table, stand_in
from newtoncg.experiments.study.settings import StudySettings
from tests.toy import toy_rows, write_rows


def test_the_imdb_archive_gives_the_labelled_reviews_of_both_halves_once(tmp_path):
    files = {
        "train/neg/0_1.txt": "dull<br /><br />plot",
        "train/pos/0_9.txt": "fine cast",
        "train/unsup/0_0.txt": "no label",
        "train/urls_pos.txt": "not a review",
        "test/neg/0_2.txt": "too long",
        "test/pos/0_8.txt": "Fine  cast",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    settings = StudySettings(data=str(tmp_path))
    reviews = read_reviews(settings, NO_OPTIONS, 3)
    words = [text.lower().split()[-1] for text in reviews.texts]
    assert dict(zip(words, reviews.targets.tolist(), strict=True)) == {
        "plot": 0,
        "cast": 1,
        "long": 0,
    }
    with pytest.raises(InputError, match=r"needs 4 different reviews, .* has 3"):
        read_reviews(settings, NO_OPTIONS, 4)


def test_three_labels_are_refused(tmp_path):
    settings = StudySettings(data=str(write_rows(tmp_path / "data.csv", toy_rows())))
    with pytest.raises(InputError, match="need 2 labels, and it has 3"):
        read_reviews(settings, NO_OPTIONS, 10)


def test_a_vector_file_keeps_its_values(tmp_path):
    path = tmp_path / "words.vec"
    path.write_text("2 3\ngood 1.5 2 -3 \nbad 0 7 1 \n")
    tokenizer, table, _ = read_table(StudySettings(embeddings=str(path)), ["good, bad"], 2)
    assert table[tokenizer.token_to_id("good")].tolist() == [1.5, 2, -3]


def test_a_stand_in_is_the_principal_components_at_length_4():
    table = np.random.default_rng(0).normal(1, [1, 5, 2, 4, 3], (50, 5))
    expected = PCA(2).fit_transform(table)
    expected *= 4 / np.sqrt(np.mean(np.sum(expected**2, axis=1)))
    reduced = stand_in(torch.from_numpy(table), 2).numpy()
    np.testing.assert_allclose(reduced @ reduced.T, expected @ expected.T, atol=1e-4)
