"""A file that does not fit its task or model is never used in silence."""

from tests.tagged import write_conll
from tests.toy import toy_rows


def write(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def test_a_label_is_not_taken_for_the_second_text(cli, tmp_path):
    rows = [(text, f"it is about {text}", topic) for text, topic in toy_rows()]
    data, model = write(tmp_path / "a.csv", "premise,claim,verdict", rows), tmp_path / "model"
    assert cli("train", data, "--pair-column", "claim", "--out", model).status == 0
    for name in "verdict", "label":
        run = cli("predict", model, write(data, f"premise,{name}", toy_rows()), "--header")
        assert run.status == 2
        assert "no column is plainly the second text" in run.err


def test_a_regressor_says_when_it_is_scored_on_another_column(cli, tmp_path):
    rows = [(text, len(topic)) for text, topic in toy_rows()]
    data, model = write(tmp_path / "a.csv", "text,price", rows), tmp_path / "model"
    assert cli("train", data, "--task", "regress", "--out", model).status == 0
    assert "has no column" not in cli("evaluate", model, data).err
    run = cli("evaluate", model, write(data, "text,year", rows))
    assert "has no column 'price', so column 2 'year' takes its place" in run.err


def test_tagged_sentences_as_classes_draw_a_warning(cli, tmp_path):
    run = cli("inspect", write_conll(tmp_path / "a.tsv"), "--task", "classify")
    assert "Try --task tag" in run.err


def test_indicator_columns_are_shown_by_their_own_names(cli, tmp_path):
    rows = [(text, n % 2, n % 3 % 2) for n, (text, _) in enumerate(toy_rows())]
    run = cli("inspect", write(tmp_path / "a.csv", "text,joy,love", rows), "--task", "multilabel")
    assert "2 'joy' and 1 more" in run.out
