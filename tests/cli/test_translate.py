"""Translation through the command line, from files to scores."""

import csv
import json
import shutil
import signal
from pathlib import Path

import pytest
import sacrebleu
import torch

import newtoncg
from newtoncg.errors import InputError
from newtoncg.training import loop
from tests.pairs import reversals, write_pairs

pytestmark = pytest.mark.usefixtures("no_pictures")

TRANSLATORS = Path(__file__).parents[1] / "fixtures" / "translators"
MODEL = TRANSLATORS / "v1" / "transformer"  # It reverses words, from column before to after.
QUICK = ["--task", "translate", "--width", 8, "--layers", 1, "--epochs", 2, "--max-length", 8]
TEXTS = ["Eins zwölf 三", "", "δύο Eins", "  ", "δύο Eins"]
REVERSED = ["三 zwölf Eins", "", "Eins δύο", "", "Eins δύο"]


def write_lines(path, texts):
    path.write_text("".join(f"{text}\n" for text in texts), encoding="utf-8")
    return path


def write_sides(folder, pairs):
    sources, targets = zip(*pairs, strict=True)
    return write_lines(folder / "a.txt", sources), write_lines(folder / "b.txt", targets)


def same_weights(*folders):
    first, second = (newtoncg.load(folder).network.state_dict() for folder in folders)
    return all(torch.equal(first[name], second[name]) for name in first)


@pytest.fixture
def data(tmp_path):
    return write_pairs(tmp_path / "pairs.tsv", [*reversals(30), ("Eins", "")])


@pytest.mark.parametrize("path", sorted(TRANSLATORS.glob("v*/*")), ids=lambda path: path.name)
def test_translators_of_every_version_answer_as_recorded(path):
    recorded = json.loads((path / "translations.json").read_text())
    assert newtoncg.load(path).predict(recorded) == list(recorded.values())


def test_a_table_and_aligned_files_train_the_same_model(cli, data, tmp_path):
    report = cli("train", data, *QUICK, "--out", tmp_path / "one", "--json").json
    assert (report["model"], report["optimizer"]) == ("transformer", "newton-cg")
    assert (report["train_rows"], report["skipped"], report["cached_fraction"]) == (29, 1, 1.0)
    assert {*report["validation"]} == {"rows", "loss", "bleu", "chrf"}
    source, target = write_sides(tmp_path, reversals(30))
    run = cli("train", source, "--target", target, *QUICK, "--out", tmp_path / "two")
    assert "Validation on 1 rows: BLEU" in run.out
    assert same_weights(tmp_path / "one", tmp_path / "two")


def test_a_stopped_run_resumes_exactly_and_on_its_own_data_only(cli, data, tmp_path, monkeypatch):
    def train(out, *flags):
        return cli("train", data, *QUICK, "--model", "gru", "--out", tmp_path / out, *flags)

    def under_ctrl_c(*arguments, take_step=loop.take_step):
        signal.getsignal(signal.SIGINT)(signal.SIGINT, None)
        return take_step(*arguments)

    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch:
        patch.setattr(loop, "take_step", under_ctrl_c)
        assert train("broken").status == 1
    signal.signal(signal.SIGINT, inherited)
    shutil.copytree(tmp_path / "broken", tmp_path / "changed")
    assert "Resuming after step 1 of 2" in train("broken", "--resume").err
    train("whole")
    assert same_weights(tmp_path / "broken", tmp_path / "whole")
    write_pairs(data, [(source, source) for source, _ in reversals(30)])
    assert "the training data changed" in train("changed", "--resume").err


def test_fine_tuning_starts_from_the_saved_translator(cli, data, tmp_path):
    source, target = write_sides(tmp_path, reversals(60)[30:])
    tune = ["--task", "translate", "--init-from", MODEL, "--epochs", 1, "--optimizer", "sgd"]
    validate = ["--validation", source, "--validation-target", target]
    report = cli("train", data, *tune, *validate, "--lr", 1e-4, "--out", tmp_path / "m", "--json")
    assert (report.json["validation"]["rows"], report.json["settings"]["width"]) == (30, 16)
    assert report.json["validation"]["bleu"] > 90


def test_every_line_gets_one_plain_translation(cli, tmp_path):
    path = write_lines(tmp_path / "new.txt", TEXTS)
    assert newtoncg.load(MODEL).predict(TEXTS) == REVERSED
    assert cli("predict", MODEL, path, "--beam", 1).out.split("\n") == [*REVERSED, ""]
    piped = cli("predict", MODEL, "--json", stdin=path.read_bytes()).json_lines
    assert piped == [{"translation": text} for text in REVERSED]


def test_a_table_gets_a_column_of_translations(cli, tmp_path):
    rows = [("after", "before"), ("wrong", TEXTS[0]), ("wrong", "")]
    cli("predict", MODEL, write_pairs(tmp_path / "new.tsv", rows), "--out", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8") as file:
        assert [row["translation"] for row in csv.DictReader(file)] == REVERSED[:2]


def test_a_text_that_is_cut_draws_a_warning(cli):
    run = cli("predict", MODEL, "--json", stdin="Eins " * 17)
    assert len(run.json_lines) == 1
    assert "more than the model's 16 tokens" in run.err


def test_evaluate_gives_sacrebleu_s_scores(cli, tmp_path):
    pairs = [*reversals(20), ("Eins 三", "Eins, not 三."), ("三 Eins " * 6, "Eins 三 Eins zwölf")]
    pairs = [(source.replace("三", "δύο"), target.replace("三", "δύο")) for source, target in pairs]
    source, target = write_sides(tmp_path, [*pairs, ("", "skipped")])
    result = cli("evaluate", MODEL, source, "--target", target, "--json").json
    sources, targets = zip(*pairs, strict=True)
    written = newtoncg.load(MODEL).predict(sources)
    assert (result["rows"], result["skipped"]) == (22, 1)
    assert 10 < result["bleu"] == sacrebleu.corpus_bleu(written, [targets]).score < 100
    assert result["chrf"] == sacrebleu.corpus_chrf(written, [targets]).score
    short, long = result["by_length"]
    assert (short["rows"], short["longest"], long["rows"], long["shortest"]) == (21, 4, 1, 12)
    assert short["bleu"] == sacrebleu.corpus_bleu(written[:21], [targets[:21]]).score

    shown = cli("evaluate", MODEL, write_pairs(tmp_path / "test.tsv", pairs)).out
    assert f"BLEU  {result['bleu']:.2f} (nrefs:1|case:mixed|eff:no|tok:13a|" in shown
    assert result["chrf_signature"] in shown
    bands = [line.split()[:-1] for line in shown.splitlines()[-2:]]
    assert bands == [["2", "to", "4", "21"], ["12", "1"]]


def test_inspect_shows_pairs(cli, data, tmp_path):
    summary = cli("inspect", data, "--task", "translate", "--json").json
    assert (summary["rows"], summary["skipped"], summary["target"]["words"]["max"]) == (30, 1, 4)
    source, target = write_sides(tmp_path, [("Hund", "dog"), ("Katze", ""), ("Hund", "hound")])
    shown = cli("inspect", source, "--target", target).out
    assert all(part in shown for part in ("2 pairs, 1 skipped", "source: 1", "hound", "no target"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train DATA --task translate --model ngram", "one of transformer, lstm, gru"),
        ("train DATA --task classify --target DATA", "needs --task translate"),
        ("train DATA --task translate --validation-target DATA", "needs --validation FILE"),
        ("train DATA --task translate --validation LINES", "with --validation-target"),
        ("train LINES --task translate", "with --target"),
        ("train LINES --task translate --target DATA --format lines", "has 5 lines, but"),
        ("train DATA --task translate --vocabulary 100", "--vocabulary must be above 256"),
        ("train DATA --task translate --init-from CLASSIFIER", "is a classifier"),
        ("train DATA --task translate --init-from MODEL --width 8", "has --width 16"),
        ("train DATA --init-from MODEL", "Add --task translate"),
        ("predict MODEL --top-k 2", "--top-k does not apply"),
        ("predict MODEL --beam 0", "--beam"),
        ("predict CLASSIFIER --beam 2", "--beam does not apply"),
        ("evaluate MODEL DATA --mistakes 3", "--mistakes does not apply"),
        ("evaluate CLASSIFIER LINES --target LINES", "--target does not apply"),
        ("vectors nearest MODEL Eins", "no word vectors"),
    ],
)
def test_bad_usage(cli, data, saved_models, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    paths = {"DATA": data, "MODEL": MODEL, "CLASSIFIER": saved_models / "gru"}
    paths["LINES"] = write_lines(tmp_path / "lines.txt", TEXTS)
    run = cli(*(paths.get(word, word) for word in command.split()))
    assert run.status == 2
    assert message in run.err
    assert not (tmp_path / "runs").exists()


def test_a_single_pair_trains_and_flags_of_classifiers_draw_a_warning(cli, tmp_path):
    data = write_pairs(tmp_path / "one.tsv", [("Ja.", "Yes.")])
    run = cli("train", data, *QUICK, "--embeddings", "random", "--out", tmp_path / "m", "--json")
    assert run.json["validation"] is None
    assert "--embeddings has no effect on --model transformer" in run.err


def test_a_file_of_labels_trains_a_translator_with_a_warning(cli, tmp_path):
    rows = [(f"film {n}", ["pos", "neg"][n % 2]) for n in range(8)]
    data = write_pairs(tmp_path / "reviews.tsv", rows)
    inspected = cli("inspect", data, "--task", "translate")
    for run in inspected, cli("train", data, *QUICK, "--out", tmp_path / "m"):
        assert run.status == 0
        assert "the targets look like labels" in run.err
        assert "leave out --task translate" in run.err


def test_python_refuses_a_lone_string_a_bad_beam_and_a_damaged_folder(tmp_path):
    translator = newtoncg.load(MODEL)
    with pytest.raises(TypeError, match="list of strings"):
        translator.predict("Eins")
    with pytest.raises(ValueError, match="beam"):
        translator.predict(["Eins"], beam=0)
    manifest = shutil.copytree(MODEL, tmp_path / "model") / "model.json"
    manifest.write_text(manifest.read_text().replace('"width": 16', '"width": 32'))
    with pytest.raises(InputError, match="damaged"):
        newtoncg.load(manifest.parent)
