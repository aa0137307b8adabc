import csv
import json
import signal
import subprocess
import sys

import openpyxl
import pytest

import newtoncg

TEXTS = ["The soup again!", "", "What snow today?", "   ", "No more tennis, please"]
LINES = "".join(f"{text}\n" for text in TEXTS)


@pytest.fixture
def model(saved_models):
    return saved_models / "ngram"


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text('id,text\n007,"The soup, again"\n008,\n009,=snow(1)\n')
    return path


@pytest.mark.parametrize("kind", ["ngram", "gru"])
def test_every_line_gets_the_answer_that_python_gives(cli, saved_models, tmp_path, kind):
    loaded = newtoncg.load(saved_models / kind)
    expected = [
        {"label": label, "probability": pytest.approx(row.max(), abs=1e-5)}
        for label, row in zip(loaded.predict(TEXTS), loaded.predict_proba(TEXTS), strict=True)
    ]
    (tmp_path / "new.txt").write_text(LINES)
    for file in [], ["-"], [tmp_path / "new.txt"]:
        assert (
            cli("predict", saved_models / kind, *file, "--json", stdin=LINES).json_lines == expected
        )


def test_plain_output_is_a_label_and_a_probability(cli, model):
    label, probability = cli("predict", model, stdin="What snow today?").out.split("\t")
    assert label == "weather"
    assert 0.5 < float(probability) <= 1


def test_no_input_gives_no_output(cli, model):
    assert cli("predict", model, "--json").json_lines == []


def test_top_k_is_ranked_and_stops_at_the_number_of_labels(cli, model):
    answer = cli("predict", model, "--json", "--top-k", 9, stdin="tennis").json
    shares = [entry["probability"] for entry in answer["top"]]
    assert answer["top"][0] == {"label": "sport", "probability": answer["probability"]}
    assert shares == sorted(shares, reverse=True)
    assert (len(shares), sum(shares)) == (3, pytest.approx(1))


def test_abstains_under_the_minimum(cli, model):
    command, texts = ("predict", model, "--min-probability", 0.8), "cheese\n\n"
    answers = cli(*command, "--json", stdin=texts).json_lines
    assert [answer["label"] for answer in answers] == ["food", None]
    assert cli(*command, stdin=texts).out.splitlines()[1].startswith("(unsure)\t0.")


def test_explain_shows_the_telling_word(cli, model):
    ngrams = cli("predict", model, "--explain", "--json", stdin="We talked about the fog.").json[
        "ngrams"
    ]
    assert "fog" in ngrams[0]["ngram"]
    assert '"fog" +' in cli("predict", model, "--explain", stdin="fog").out


def test_the_table_comes_back_with_new_columns_and_no_formula(cli, model, table, tmp_path):
    for name in "out.csv", "out.xlsx":
        run = cli(
            "predict",
            model,
            table,
            "--out",
            tmp_path / name,
            "--top-k",
            2,
            "--min-probability",
            0.8,
        )
        assert (run.status, run.out) == (0, "")
    header, *rows = csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert header == ["id", "text", "prediction", "probability", "prediction_2", "probability_2"]
    assert [row[:3] for row in rows] == [
        ["007", "The soup, again", "food"],
        ["008", "", ""],
        ["009", "'=snow(1)", "weather"],
    ]
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["B4"]
    assert (cell.value, cell.data_type) == ("=snow(1)", "s")


def test_a_file_is_replaced_only_on_request_and_only_whole(cli, model, table):
    before = table.read_bytes()
    assert "--overwrite" in cli("predict", model, "--out", table, stdin="fog").err
    assert cli("predict", model, "--out", table, "--overwrite", stdin=b"fog\n\xff\n").status == 2
    assert table.read_bytes() == before
    assert cli("predict", model, "--out", table, "--overwrite", stdin="fog").status == 0
    assert table.read_text().startswith("text,prediction,probability\nfog,weather,")


def test_the_input_is_never_replaced(cli, model, table):
    before, link = table.read_bytes(), table.with_name("link.csv")
    link.symlink_to(table)
    for file, out in (table, table), (link, table), (table, link):
        run = cli("predict", model, file, "--out", out, "--overwrite")
        assert (run.status, table.read_bytes()) == (2, before)
        assert "is the input" in run.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--min-probability", 80], "from 0 to 1"),
        (["--top-k", 0], "--top-k"),
        (["--explain"], "needs an ngram model"),
        (["--out", "answers.pdf"], ".csv"),
        (["--out", "no/such/folder.csv"], "folder.csv: No such file"),
        (["missing.txt"], "missing.txt"),
        (["."], "is a folder, and this command reads one file. Gather the texts"),
    ],
)
def test_bad_usage(cli, saved_models, arguments, message):
    run = cli("predict", saved_models / "gru", *arguments, stdin="fog")
    assert (run.status, run.out) == (2, "")
    assert message in run.err


@pytest.mark.parametrize("ending", ["interrupt", "reader leaves"])
def test_a_pipe_is_answered_line_by_line_and_ends_quietly(model, ending):
    command = [sys.executable, "-m", "newtoncg", "predict", model, "--json"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0) as process:
        for text, label in (b"fog\n", "weather"), (b"cheese\n", "food"):
            process.stdin.write(text)
            assert json.loads(process.stdout.readline())["label"] == label
        if ending == "interrupt":
            process.send_signal(signal.SIGINT)
        else:
            process.stdout.close()
            process.stdin.write(b"goal\n")
        assert process.wait(60) == 1
        assert process.stderr.read() == (b"error: interrupted\n" if ending == "interrupt" else b"")


@pytest.mark.parametrize(
    ("old", "prefix"),
    [("prediction", "new_"), ("Probability_2", "new_"), ("prediction,new_prediction", "new_new_")],
)
def test_one_clash_gives_every_new_column_a_prefix(cli, model, tmp_path, old, prefix):
    out = tmp_path / "out.csv"
    cli("predict", model, "--out", out, "--top-k", 2, stdin=f"text,{old}\nfog,1\n")
    header, row = csv.reader(out.read_text().splitlines())
    names = ["prediction", "probability", "prediction_2", "probability_2"]
    assert header == ["text", *old.split(","), *(prefix + name for name in names)]
    assert row[-4] == "weather"


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        ("text\nsoup\nfog\n", ["--header"]),
        ("Review Text\nsoup\nfog\n", ["--header"]),
        ("ticket,complaint\n1,good soup\n2,bad fog\n", ["--text-column", "complaint"]),
        ("ticket\tcomplaint\n1\tgood soup\n2\tbad fog\n", ["--text-column", "complaint"]),
    ],
)
def test_lines_that_may_be_a_table_are_all_answered_with_a_warning(cli, model, content, remedy):
    run = cli("predict", model, "--json", stdin=content)
    assert (len(run.json_lines), run.err.count("warning")) == (3, 1)
    assert remedy[0] in run.err
    mended = cli("predict", model, "--json", *remedy, stdin=content)
    assert [answer["label"] for answer in mended.json_lines] == ["food", "weather"]
    assert "warning" not in mended.err
    assert cli("predict", model, "--format", "lines", stdin=content).err == ""


def test_prose_draws_no_warning(cli, model):
    for content in "great review\nfog\n", "Well, 1,000 goals\nOh, 2,000 more\n":
        assert cli("predict", model, stdin=content).err == ""


@pytest.mark.parametrize(("mark", "delimiter"), [("\ufeff", ";"), ("", "|"), ("\ufeff", ",")])
def test_csv_keeps_its_delimiter_and_byte_order_mark(cli, model, table, mark, delimiter):
    table.write_text(f"{mark}Nr;text\n1;süße soup\n".replace(";", delimiter), "utf-8")
    cli("predict", model, table, "--out", out := table.with_name("out.csv"))
    expected = f"{mark}Nr;text;prediction;probability\n1;süße soup;food;0."
    assert out.read_text("utf-8").startswith(expected.replace(";", delimiter))


@pytest.mark.parametrize("text", ["where is my card?", "a long text " * 40])
def test_a_text_in_place_of_a_file_is_told_how_to_get_in(cli, model, text):
    run = cli("predict", model, text)
    assert (run.status, "pipe it in" in run.err) == (2, True)
