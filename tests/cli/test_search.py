import csv
import json
import math
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from newtoncg.inference.sentences import SentenceEncoder
from newtoncg.storage.index_file import read_index
from newtoncg.storage.model_folder import INDEX
from newtoncg.tasks import searching
from tests.fixtures.make_search import PROBES, PROMPTS
from tests.matches import PAIRS, write_records, write_sentence_encoder

FIXTURES = Path(__file__).parents[1] / "fixtures"
TEXTS = [text for _, text in PAIRS]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return write_sentence_encoder(tmp_path_factory.mktemp("encoder"), stated=PROMPTS)


@pytest.fixture
def index(cli, encoder, tmp_path, monkeypatch):
    """Index a file, or a list of lines, into the folder `index`."""
    monkeypatch.chdir(tmp_path)

    def run(texts, *flags):
        if isinstance(texts, list):
            Path("texts.txt").write_text("\n".join(texts), "utf-8")
        source = "texts.txt" if isinstance(texts, list) else texts
        chosen = () if "--embeddings" in flags else ("--embeddings", encoder)
        return cli("index", source, "--out", "index", "--json", *chosen, *flags)

    return run


@pytest.fixture
def search(cli):
    def run(query, *flags):
        return cli("search", "index", "--json", *flags, stdin=query).json["hits"]

    return run


def test_scores_are_cosines_mixed_with_bm25_over_all_segments(index, search, encoder, monkeypatch):
    monkeypatch.setattr(searching, "_SEGMENT", 500)
    texts = [f"{text} {'soup ' * (n % 3)}".strip() for n, text in enumerate(TEXTS)]
    assert index(texts).json == {"rows": 66}
    assert len(read_index(Path("index"))[1]["segments"]) > 10
    counts, mean = [Counter(text.split()) for text in texts], np.mean([*map(len, texts)])
    holders = {word: sum(word in c for c in counts) for word in ("soup", "fog", "yak")}
    idf = {word: math.log(1 + (66 - n + 0.5) / (n + 0.5)) for word, n in holders.items()}
    norms = [1.2 * (0.25 + 0.75 * len(text) / mean) for text in texts]
    bm25 = np.array(
        [sum(idf[w] * c[w] / (c[w] + k) for w in idf) for c, k in zip(counts, norms, strict=True)]
    )
    model, query = searching.open_encoder(str(encoder), "cpu", []), "Soup, fog. YAK"
    cosines = model.encode(texts, "document", True)[0] @ model.encode([query], "query", True)[0][0]
    words = cosines.mean() + (1 - cosines.mean()) * bm25 / sum(idf.values())
    for flags, weight in ((), 0.6), (("--word-weight", 0), 0), (("--word-weight", 1), 1):
        hits, expected = search(query, "--top-k", 99, *flags), cosines + weight * (words - cosines)
        assert [hit["score"] for hit in hits] == pytest.approx(sorted(expected)[::-1], abs=1e-5)
        assert [hit["score"] for hit in hits] == pytest.approx(
            [expected[hit["row"] - 1] for hit in hits], abs=1e-5
        )
        assert search(query, "--top-k", 3, *flags) == hits[:3]


def test_a_code_that_the_encoder_does_not_know_is_found(index, search):
    index([f"The soup ZX-{n}." for n in range(400, 440)])
    assert search("zx-417")[0]["text"] == "The soup ZX-417."


def test_a_long_text_is_found_by_its_last_window(index, search, encoder):
    index([*TEXTS, "soup " * 28 + "fog " * 14])
    model = searching.open_encoder(str(encoder), "cpu", [])
    ending, query = (
        model.encode(["fog " * 14], role, False)[0][0] for role in ("document", "query")
    )
    hits = {hit["row"]: hit for hit in search("fog " * 14, "--word-weight", 0, "--top-k", 99)}
    assert len(hits) == 67
    assert hits[67]["score"] == pytest.approx(ending @ query, abs=1e-5)


def test_a_hit_has_its_row_and_the_other_columns(cli, index, search):
    rows = [(n, f"Where is order {n} now?", f"It is in store {n}\x1b[2J today.") for n in range(9)]
    with Path("faq.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "question", "answer"), (99, "", ""), *rows])
    assert index("faq.csv").json == {"rows": 9}
    (hit,) = search("store 4", "--top-k", 1, "--word-weight", 1)
    assert (hit["row"], hit["text"]) == (6, " ".join(rows[4][1:]))
    index("faq.csv", "--text-column", "question", "--overwrite")
    (hit,) = search("order 4", "--top-k", 1)
    assert (hit["text"], hit["columns"]) == (rows[4][1], {"id": "4", "answer": rows[4][2]})
    shown = cli("search", "index", stdin="order 4").out
    assert shown.startswith("6\t")
    assert "store 4\\x1b[2J" in shown


def test_squad_is_indexed_by_paragraph_and_asked_by_question(cli, index):
    records = [
        {
            "context": f"The soup {n // 2}.",
            "question": f"What {n // 2}?",
            "answers": {"text": ["a"]},
        }
        for n in range(8)
    ]
    data = write_records(Path("squad.jsonl"), records)
    assert index(data).json == {"rows": 4}
    lines = cli("search", "index", data, "--json").json_lines
    assert [line["hits"][0]["text"] for line in lines] == [r["context"] for r in records]


def test_every_query_gets_a_line(cli, index):
    index(["!!!"])
    lines = cli("search", "index", "--json", stdin="soup\n\n???\n").json_lines
    assert [len(line["hits"]) for line in lines] == [1, 0, 1]


def test_another_encoder_is_refused_and_a_moved_one_is_not(cli, index, search, encoder):
    index(TEXTS, "--embeddings", shutil.copytree(encoder, "own"))
    hits = search("soup")
    write_sentence_encoder(Path("own"), stated=PROMPTS, seed=1)
    run = cli("search", "index", stdin="soup")
    assert (run.status, run.out, "is another encoder" in run.err) == (2, "", True)
    shutil.rmtree("own")
    assert "by --embeddings" in cli("search", "index", stdin="soup").err
    assert search("soup", "--embeddings", encoder) == hits


def test_a_failure_leaves_the_old_index_and_other_files(index, monkeypatch):
    def fail(*_, **__):
        raise KeyboardInterrupt

    index(TEXTS)
    Path("index/notes.txt").write_text("mine")
    before = {path: path.read_bytes() for path in Path("index").iterdir()}
    assert "Add --overwrite" in index(["rain"]).err
    monkeypatch.setattr(SentenceEncoder, "encode", fail)
    assert index(["rain"], "--overwrite").status == 1
    monkeypatch.setattr(searching, "MAX_TEXTS", 65)
    assert "at most 65 texts" in index(TEXTS, "--overwrite").err
    assert {path: path.read_bytes() for path in Path("index").iterdir()} == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-9], "is damaged"),
        (lambda data: b"", "is damaged"),
        (lambda data: data.replace(b"soup bread", b"soup break"), "is damaged"),
        (lambda data: data.replace(b'"version": 1', b'"version": 2'), "format version 2"),
    ],
)
def test_a_changed_index_is_refused(cli, index, change, message):
    index(["soup bread"])
    Path("index", INDEX).write_bytes(change(Path("index", INDEX).read_bytes()))
    run = cli("search", "index", stdin="soup")
    assert (run.status, message in run.err) == (2, True)


def test_an_index_is_not_taken_for_a_model(cli, index):
    index(["soup bread"])
    run = cli("predict", "index", stdin="soup")
    assert (run.status, "this is an index" in run.err) == (2, True)


def test_bad_input_is_named(cli, index, saved_models):
    for run, message in [
        (index([" ", ""]), "no text to index"),
        (index("absent.csv"), "absent.csv"),
        (index(TEXTS, "--embeddings", saved_models / "ngram"), "gives no vectors"),
        (cli("search", saved_models / "ngram"), "no index here"),
        (cli("search", "index", "my card " * 50), "echo QUERY | newtoncg search index"),
        (cli("search", "index", "--top-k", 0), "--top-k must be"),
    ]:
        assert (run.status, message in run.err) == (2, True)
    assert not Path("index").exists()


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("indexes/*")))
def test_stored_indexes_answer_as_they_did(folder):
    stored = json.loads((folder / "answers.json").read_bytes())
    opened = searching.Index(folder, str(FIXTURES / "encoders" / stored["encoder"]), "cpu")
    for hits, expected in zip(opened.search(PROBES, 3, 0.6), stored["hits"], strict=True):
        assert hits == [hit | {"score": pytest.approx(hit["score"], abs=1e-5)} for hit in expected]


def test_each_file_of_a_folder_is_a_text(index, search, cli):
    Path("notes/old").mkdir(parents=True)
    for name, text in zip(("a.txt", "old/b.md", ".hidden"), TEXTS, strict=False):
        Path("notes", name).write_text(text, "utf-8")
    assert index("notes").json == {"rows": 2}
    assert {hit["columns"]["file"]: hit["text"] for hit in search("soup")} == {
        "a.txt": TEXTS[0],
        "old/b.md": TEXTS[1],
    }
    assert "lies among the texts" in cli("index", "notes", "--out", "notes/index").err
