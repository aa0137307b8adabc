"""The race's workloads, and how much each lets the peers search."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from benchmarks.race.workloads import classifiers, language_models, texts
from benchmarks.race.workloads.classifiers import MINILM
from benchmarks.race.workloads.task import Task

RNNS, SMALL, NARROW = "Plain RNNs", "Small models from scratch", "Narrow language models"
WIDE, TRANSLATION, TUNING = "Width 768", "Translation", "Fine-tuning"
BLIND = "Blind workloads"


@dataclass(frozen=True)
class Workload:
    """
    Attributes:
        kind: The row of the headline that counts it.
        task: Makes a new model with its data.
        steps: The budget.
        start: Where the peers' searches begin, beyond `optimizers.FIRST`.
        adamw: The settings that AdamW searches. It checks the first again at every length.
        matrix: The same for Muon and SOAP, which take the others from AdamW's search.
        pilot: The length of the runs that search them, in budgets.
        overfits: Whether a shorter run of a peer may end lower than a longer one.
        points: How often a run validates.
        floor: A loss that counts as perfect, and ends a run.
        closure: Whether `NewtonCG` gets a closure, and so may solve.
    """

    kind: str
    description: str
    task: Callable[[], Task]
    steps: int
    batch: int
    start: Mapping[str, float] = field(default_factory=dict)
    adamw: tuple[str, ...] = ("lr", "embedding", "head", "warm_up")
    matrix: tuple[str, ...] = ("matrix", "lr", "warm_up")
    pilot: float = 0.5
    overfits: bool = True
    points: int = 6
    seeds: int = 1
    floor: float = 0.0
    closure: bool = False


_small = partial(Workload, SMALL, batch=32, seeds=3, adamw=(*Workload.adamw, "decay"))
_once = partial(Workload, SMALL, batch=32, seeds=3)  # No row is seen twice, so no decay is sought.
_rnn = partial(Workload, RNNS, batch=64, seeds=3, closure=True, pilot=1)
_long = partial(Workload, overfits=False, points=4)
_wide = partial(Workload, WIDE, overfits=False, points=3, pilot=1, matrix=("matrix",))
_tuning = partial(Workload, TUNING, points=2, pilot=1, matrix=("matrix",))
_GPT = {"beta2": 0.99, "decay": 0.1}  # nanoGPT's

WORKLOADS = {
    "imdb-rnn": _rnn(
        "IMDB, 128 tokens: a bidirectional tanh RNN of width 32",
        partial(classifiers.network, texts.imdb, "rnn", 32, 128),
        375,
        pilot=0.5,
    ),
    "temporal-order": _rnn(
        "Temporal order at length 100: a tanh RNN of width 32",
        classifiers.temporal_order,
        750,
        points=25,
        floor=0.05,
    ),
    "imdb-attention": _once(
        "IMDB, 64 tokens: a self-attention layer of width 32",
        partial(classifiers.network, texts.imdb, "attention", 32, 64),
        375,
        batch=64,
        start={"lr": 0.024},
    ),
    "goemotions": _once(
        "GoEmotions' 28 labels: a transformer layer of width 64",
        classifiers.goemotions,
        600,
        start={"lr": 0.006, "embedding": 3},
    ),
    "banking77-lstm": _small(
        "banking77: a bidirectional LSTM of width 64",
        partial(classifiers.network, texts.banking77, "lstm", 64, 128),
        850,
        start={"lr": 0.024},
    ),
    "sst2-transformer": _small(
        "SST-2: a transformer layer of width 64",
        partial(classifiers.network, texts.sst2, "transformer", 64, 128, words=8000),
        375,
        start={"embedding": 3},
    ),
    "trec-bert": _small(
        "TREC's 6 classes: a stock BERT of 2 layers and width 32", classifiers.small_bert, 600
    ),
    "sick": _small(
        "SICK's relatedness: a transformer layer of width 64",
        classifiers.sick,
        500,
        start={"lr": 0.012, "embedding": 3},
    ),
    "shakespeare-gpt": _long(
        NARROW,
        "Tiny Shakespeare's characters: nanoGPT's CPU model, of 4 layers and width 128",
        language_models.nano_gpt,
        1200,
        12,
        _GPT | {"embedding": 3},
        pilot=0.25,
    ),
    "imdb-gpt2": _long(
        NARROW,
        "IMDB's text in 1,024 subwords: a stock GPT-2 of 2 layers and width 64",
        partial(language_models.gpt2, 64, 2, held=16_384),
        600,
        12,
        _GPT | {"lr": 0.006, "embedding": 3, "warm_up": 0.3},
    ),
    "wide-1024": _wide(
        "The same text, 1,024 tokens a step: a stock GPT-2 of 1 layer and width 768",
        partial(language_models.gpt2, 768, 1, held=8192),
        120,
        8,
        _GPT | {"lr": 0.00075, "embedding": 9, "warm_up": 0.3},
    ),
    "wide-4096": _wide(
        "The same at 4,096 tokens a step",
        partial(language_models.gpt2, 768, 1, held=8192),
        60,
        32,
        _GPT | {"lr": 0.00075, "embedding": 9, "warm_up": 0.3},  # as wide-1024 chose, but for lr
        adamw=("lr",),
    ),
    "translator": _long(
        TRANSLATION,
        "Multi30k, German to English: the default translator, of 2 + 2 layers and width 128",
        language_models.translator,
        2000,
        32,
        {"beta2": 0.98, "embedding": 3},
        matrix=("matrix", "lr"),
        pilot=0.125,
    ),
    "distilgpt2": _tuning(
        "Tiny Shakespeare, 256 tokens a step: distilgpt2, in full",
        partial(language_models.pretrained, "distilbert/distilgpt2", language_models.plays, 1024),
        24,
        4,
        {"lr": 0.0002},
    ),
    "smollm2-lora": _tuning(
        "E2E's restaurants, 256 tokens a step: SmolLM2-135M-Instruct, with LoRA",
        partial(
            language_models.pretrained,
            "HuggingFaceTB/SmolLM2-135M-Instruct",
            language_models.restaurants,
            1024,
            lora=True,
        ),
        20,
        4,
    ),
    "bert-base": _tuning(
        "TREC's 6 classes: BERT-base, in full",
        partial(classifiers.pretrained, "google-bert/bert-base-uncased", texts.trec, 200),
        32,
        16,
        {"lr": 0.0002, "head": 9},
    ),
    "ncbi-tagger": Workload(
        BLIND, "NCBI's diseases: a bidirectional LSTM tagger", classifiers.tagger, 450, 32
    ),
    "ag-news-cnn": Workload(
        BLIND, "AG News: convolutions over learnt embeddings", classifiers.convolutions, 500, 32
    ),
    "thucnews-llama": _long(
        BLIND,
        "Chinese headlines' characters: a stock Llama of 2 layers and width 96",
        language_models.llama,
        300,
        12,
        _GPT | {"embedding": 9},
    ),
    "sick-minilm": Workload(
        BLIND,
        "SICK's relatedness: MiniLM, fine-tuned in full",
        partial(classifiers.pretrained, MINILM, texts.sick, 300),
        40,
        16,
        {"lr": 0.0002, "head": 27},
        matrix=("matrix",),
        points=2,
    ),
}


def quick() -> dict[str, Workload]:
    """The small workloads, at a fifth of their budgets and with one seed."""
    small = {name: w for name, w in WORKLOADS.items() if w.kind in (RNNS, SMALL)}
    return {name: replace(w, steps=w.steps // 5, seeds=1) for name, w in small.items()}


def large() -> dict[str, Workload]:
    """For a GPU: GPT-2's 12 layers, longer runs, and every setting searched at every budget."""
    every = (*Workload.adamw, "decay")
    sizes = {
        name: replace(w, adamw=every, matrix=("matrix", *every), pilot=1, seeds=3, overfits=True)
        for name, w in WORKLOADS.items()
    }
    for name, w in sizes.items():
        if w.kind == WIDE:
            deep = partial(language_models.gpt2, 768, 12, held=131_072)
            w = replace(w, task=deep, description=w.description.replace("1 layer", "12 layers"))
        if w.kind in (WIDE, TUNING):
            sizes[name] = replace(w, steps=15 * w.steps, points=8)
        elif w.kind in (NARROW, TRANSLATION):
            sizes[name] = replace(w, steps=3 * w.steps, batch=2 * w.batch)
    return sizes
