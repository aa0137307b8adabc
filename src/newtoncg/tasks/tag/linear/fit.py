"""Fitting the two convex taggers. `pretrained` adds an encoder's vectors to the CRF's features."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from scipy import sparse

from newtoncg.data.tagged.features import Factors, find_features, learn_features
from newtoncg.tasks.tag.corpus import Corpus, Part
from newtoncg.tasks.tag.linear.scorer import CrfScorer
from newtoncg.tasks.tag.linear.search import Search
from newtoncg.tasks.tag.linear.solver import Design, Weights
from newtoncg.tasks.tag.tagger import WordScorer
from newtoncg.training.checkpoint import Checkpoints, fingerprint

logger = logging.getLogger(__name__)

_MOST_WEIGHTS = 2**22  # With many states, only the commonest features fit in.
_FEWEST_FEATURES = 2**15
_VECTOR_LENGTH = 10.0  # About that of a word's other features together.


class Fitted(NamedTuple):
    """The scorer to keep, one that has not seen the validation sentences, and JSON values."""

    scorer: WordScorer
    validated: WordScorer
    details: dict[str, Any]


def fit_crf(corpus: Corpus, checkpoints: Checkpoints) -> Fitted:
    vectors = torch.empty(sum(map(len, _everything(corpus).words)), 0)
    return _fit(corpus, Search(corpus.states, checkpoints), vectors, lambda crf, _: crf)


def fit_pretrained(corpus: Corpus, checkpoints: Checkpoints) -> Fitted:
    """Encode every word once. The vectors are centred and scaled alike for any encoder."""
    from newtoncg.data.vectors.coverage import warn_if_foreign
    from newtoncg.inference.device import pick_device
    from newtoncg.inference.scorers.encoder import Encoder  # These need an extra.
    from newtoncg.tasks.tag.linear.encodings import EncodedScorer, encode_all

    settings, words = corpus.settings, _everything(corpus).words
    encoder = Encoder.fetch(settings.embeddings, settings.max_length, pick_device(settings.device))
    warn_if_foreign(encoder.tokenizer, [" ".join(each) for each in words], encoder.name)
    checkpoints.identity["the encoder"] = fingerprint(*encoder.network.state_dict().values())
    search = Search(corpus.states, checkpoints)
    vectors = encode_all(encoder, words, search.progress.encoded, search.save_if_due).float()
    variance, mean = torch.var_mean(vectors[: sum(map(len, corpus.train.words))], 0, correction=0)
    spread = len(mean) * (variance + variance.mean()) / 2 + torch.finfo().eps
    scales = _VECTOR_LENGTH * spread.rsqrt()

    def scorer(crf: CrfScorer, weight: torch.Tensor) -> EncodedScorer:
        weight = weight * scales[:, None]
        return EncodedScorer(crf, encoder, weight, -mean @ weight)

    return _fit(corpus, search, vectors.sub_(mean).mul_(scales), scorer)


def _fit(
    corpus: Corpus,
    search: Search,
    vectors: torch.Tensor,
    finish: Callable[[CrfScorer, torch.Tensor], WordScorer],
) -> Fitted:
    """`finish` makes a scorer of the CRF and the weights of the vectors."""
    everything, rows = _everything(corpus), len(corpus.train)
    fitted = everything if corpus.held_out else corpus.train
    most = max(_MOST_WEIGHTS // len(corpus.states), _FEWEST_FEATURES)
    names, factors = learn_features(fitted.words, most)
    index = {name: row for row, name in enumerate(names)}
    logger.info("Kept %s features.", f"{len(names):,}")
    if not corpus.held_out:
        factors = _stacked(factors, find_features(corpus.validation.words, index))
    design = Design(factors, vectors, everything.targets(corpus.states))

    def scorer(weights: Weights) -> WordScorer:
        own, others = weights.features.split([len(names), vectors.shape[1]])
        return finish(CrfScorer(index, own, weights.transitions), others)

    validated = search.choose(design.part(slice(rows)), design.part(slice(rows, None)))
    final = search.finish(design.part(slice(len(fitted))))
    progress = search.progress
    details = {"c": progress.best["c"], "search": progress.trials, "fitted_rows": len(fitted)}
    return Fitted(scorer(final), scorer(validated), details)


def _everything(corpus: Corpus) -> Part:
    return corpus.train + corpus.validation


def _stacked(first: Factors, second: Factors) -> Factors:
    sights = sparse.block_diag([first.sights, second.sights], "csr")
    return Factors(sights, sparse.vstack([first.features, second.features], "csr"))
