"""Exports answer as their models do, with each family of tokenizer."""

import json
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from tokenizers import (
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

import newtoncg
from newtoncg.data.tagged.words import cut, spell
from tests.fixtures.make_language_models import PROMPTS, facts, write_causal
from tests.fixtures.make_scoring_models import MODELS
from tests.toy import toy_rows, write_rows

pytestmark = pytest.mark.usefixtures("no_pictures")

FAMILIES = ["wordpiece", "byte-level", "metaspace", "prepend"]
PLACES = ["Paris", "Rome", "Oslo", "New York"]
FRAMES = ["we saw {}, then left", "a city ({}) we like", "{} is far.", "go to {}!"]
SENTENCES = [frame.format(place) for frame in FRAMES for place in PLACES]
TUNE = "--model", "pretrained", "--embeddings", "hub", "--tune", "all", "--out", "m"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_tokenizer(family, texts):
    """Save one so small that words come in several pieces. The last two are SentencePiece's."""
    special = ["<pad>", "<s>", "</s>", "<unk>"]
    tokenizer, alphabet = Tokenizer(models.BPE(unk_token="<unk>")), []
    frame = processors.TemplateProcessing("<s> $A </s>", None, [("<s>", 1), ("</s>", 2)])
    if family == "wordpiece":
        letters = sorted({*"".join(texts)} - {" "})
        tokens = [*special, *letters, *(f"##{letter}" for letter in letters)]
        tokenizer = Tokenizer(
            models.WordPiece({t: n for n, t in enumerate(tokens)}, unk_token="<unk>")
        )
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        tokenizer.decoder = decoders.WordPiece()
    elif family == "byte-level":
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder, alphabet = decoders.ByteLevel(), pre_tokenizers.ByteLevel.alphabet()
        frame = processors.RobertaProcessing(("</s>", 2), ("<s>", 1), add_prefix_space=False)
    else:
        tokenizer.pre_tokenizer, tokenizer.decoder = (
            pre_tokenizers.Metaspace(),
            decoders.Metaspace(),
        )
    if family != "wordpiece":
        size = len(alphabet or {*"".join(texts)}) + 25
        options = {"special_tokens": special, "initial_alphabet": alphabet, "show_progress": False}
        tokenizer.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=size, **options))
    if family == "prepend":
        tokenizer.pre_tokenizer = None
        tokenizer.normalizer = normalizers.Sequence(
            [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        )
    tokenizer.post_processor = frame
    roles = dict(zip(("pad_token", "bos_token", "eos_token", "unk_token"), special, strict=True))
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **roles)
    wrapped.chat_template = "{{ bos_token }}{% for m in messages %}{{ m.content }}!{% endfor %}"
    wrapped.save_pretrained("hub")
    return {"vocab_size": len(wrapped), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}


SHAPE = {
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}


def write_encoder(family, texts):
    config = transformers.RobertaConfig(
        **write_tokenizer(family, texts), **SHAPE, max_position_embeddings=48
    )
    transformers.RobertaModel(config).save_pretrained("hub")


def exported(cli):
    """Run the line that `export` prints, as a function of the text."""
    run = cli("export", "m", "--out", "out")
    assert run.status == 0, run.err
    (line,) = (line for line in run.out.splitlines() if line.startswith("transformers."))
    maker, _, call = line.partition("(text")
    pipeline = eval(maker)
    return pipeline, lambda text: eval(f"pipeline(text{call}", {"pipeline": pipeline, "text": text})


@pytest.mark.parametrize("family", FAMILIES)
def test_a_tagger_finds_the_same_entities_beside_punctuation(cli, family):
    write_encoder(family, [*SENTENCES, " P R O N Y" * 30])  # A name starts with a piece of its own.
    spans = [(frame.index("{"), place) for frame in FRAMES for place in PLACES]
    rows = (
        {"text": text, "label": [[at, at + len(place), "LOC"]]}
        for text, (at, place) in zip(SENTENCES, spans, strict=True)
    )
    Path("a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    flags = (
        "--validation",
        "a.jsonl",
        "--optimizer",
        "adam",
        "--lr",
        0.005,
        "--batch-size",
        4,
        "--json",
    )
    assert cli("train", "a.jsonl", *TUNE, *flags, "--epochs", 40).json["validation"]["f1"] == 1
    tagger, (pipeline, answer) = newtoncg.load("m"), exported(cli)
    for text, ours in zip(SENTENCES, tagger.predict(SENTENCES), strict=True):
        theirs = [(each["start"], each["end"], each["entity_group"]) for each in answer(text)]
        assert theirs == [(each["start"], each["end"], each["label"]) for each in ours]
    for text in *SENTENCES, "Zoë's  (U.S.) 3.5, 北京":
        (row,) = tagger.scorer.encode([spell(text, cut(text))])
        assert pipeline.tokenizer(text).input_ids == row[:, 0].tolist()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_classifier_gives_the_same_probabilities(cli, family):
    rows = toy_rows(24)
    write_encoder(family, texts := [text for text, _ in rows])
    assert cli("train", write_rows(Path("a.csv"), rows), *TUNE, "--epochs", 1).status == 0
    model, (_, answer) = newtoncg.load("m"), exported(cli)
    for text in *texts[:3], " old\xa0iron, (zinc) ":
        theirs = {each["label"]: each["score"] for each in answer(text)}
        ours = model.predict_proba([text])[0]
        np.testing.assert_allclose([theirs[label] for label in model.labels], ours, atol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_language_model_keeps_its_settings_and_gains_no_token(cli, family):
    Path("a.txt").write_text(text := facts(20), "utf-8")
    config = transformers.LlamaConfig(**write_tokenizer(family, [text]), **SHAPE)
    network = transformers.LlamaForCausalLM(config)
    network.generation_config.update(do_sample=True, top_p=0.7, eos_token_id=[2, 3])
    network.save_pretrained("hub")
    assert cli("train", "a.txt", "--task", "language-model", *TUNE, "--epochs", 1).status == 0
    model, (pipeline, _) = newtoncg.load("m"), exported(cli)
    settings = transformers.GenerationConfig.from_pretrained("out")
    assert (settings.do_sample, settings.top_p, settings.eos_token_id) == (True, 0.7, [2, 3])
    chat = [{"role": "user", "content": "the cat"}]
    assert pipeline.tokenizer.apply_chat_template(chat, tokenize=False) == "<s>the cat!"
    for prompt in filter(None, PROMPTS):
        ids = pipeline.tokenizer(prompt, return_tensors="pt").input_ids
        assert ids[0].tolist() == model.tokenizer.encode(prompt, add_special_tokens=False).ids
        torch.testing.assert_close(pipeline.model(ids).logits, model.network(ids))


def test_a_model_with_large_logits_is_causal_and_its_run_names_it(cli):
    Path("a.txt").write_text(facts(20), "utf-8")
    write_causal(Path("hub"), "Llama", intermediate_size=16, initializer_range=1.0)
    network = transformers.AutoModelForCausalLM.from_pretrained("hub")
    network.lm_head.weight.detach().mul_(1e4)  # Cached logits then differ by their rounding.
    network.save_pretrained("hub")
    report = cli(
        "train", "a.txt", "--task", "language-model", *TUNE[:4], "--epochs", 1, "--json"
    ).json
    settings = json.loads(Path(report["out"], "model.json").read_text())["training"]["settings"]
    named = [settings[name] for name in ("embeddings", "tune", "max_length", "width")]
    assert named == ["hub", "all", 16, None]


def test_a_full_disk_is_a_message_that_names_the_folder(cli):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        run = cli("export", MODELS / "v1/tuned", "--out", "out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (run.status, Path("out").exists()) == (1, False)
    assert run.err.startswith("error: out: ")
    assert "File too large" in run.err


def test_an_export_that_stops_while_its_files_move_can_be_run_again(cli, monkeypatch):
    move = Path.replace

    def move_and_stop(path, target):
        move(path, target)
        raise KeyboardInterrupt

    command = "export", MODELS / "v1/tuned", "--out", "out"
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", move_and_stop)
        assert cli(*command).status == 1
    Path("out/notes.txt").write_text("the user's own")
    assert "not empty" in cli(*command).err
    Path("out/notes.txt").unlink()
    assert cli(*command).status == 0
    names = "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"
    assert {path.name for path in Path("out").iterdir()} == {*names}
