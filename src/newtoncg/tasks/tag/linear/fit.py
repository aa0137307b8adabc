"""Fitting the two convex taggers. `pretrained` adds an encoder's vectors to the CRF's features."""

import logging
from dataclasses import replace
from typing import Any

import torch
from scipy import sparse
from torch import Tensor

from newtoncg.data.tagged.features import learn_features
from newtoncg.data.tagged.sentences import Span
from newtoncg.data.tagged.states import States
from newtoncg.inference.scorers.arrays import ArrayHead
from newtoncg.inference.stream import full_batches
from newtoncg.tasks.families.minibatch import fetch_encoder
from newtoncg.tasks.metrics import precision_recall_f1
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.tag.corpus import Corpus
from newtoncg.tasks.tag.linear.scorer import CrfScorer
from newtoncg.tasks.tag.linear.solver import MANY_STATES, CrfSolver, WordFeatures, shared
from newtoncg.tasks.tag.tagger import best_spans
from newtoncg.training.checkpoint import Checkpoints, fingerprint
from newtoncg.training.linear.search import Search
from newtoncg.training.linear.support import Support

logger = logging.getLogger(__name__)

_C_VALUES = (0.125, 0.5, 2.0)
_SEARCH_TOLERANCE, _FINAL_TOLERANCE = 0.01, 0.001
_MOST_WEIGHTS = 2**22  # With many states, only the commonest features fit in.
_FEWEST_FEATURES = 2**15
_VECTOR_LENGTH = 10.0  # About that of a word's other features together.
_CHUNK_SENTENCES = 512  # Seconds of work on a CPU, so that checkpoints can be on time.


def fit_crf(
    train: Corpus,
    validation: Corpus,
    final: Corpus,
    states: States,
    settings: TrainSettings,
    checkpoints: Checkpoints,
) -> tuple[CrfScorer, CrfScorer, dict[str, Any]]:
    """Return the scorer to keep, one that has not seen `validation`, and JSON values."""
    encoder, words, trained = None, train.words + validation.words, sum(train.lengths)
    if settings.model == "pretrained":
        encoder = fetch_encoder(settings, [" ".join(each) for each in words])
        checkpoints.identity["the encoder"] = fingerprint(*encoder.network.state_dict().values())
    search, vectors = Search(checkpoints), torch.empty(sum(map(len, words)), 0)
    mean = scales = torch.empty(0)
    if encoder:  # Its vectors are centred and scaled, so that C means the same for any.
        from newtoncg.inference.scorers.pretrained import word_vectors  # It needs an extra.

        parts = list(full_batches(words, _CHUNK_SENTENCES))
        vectors = search.encode(lambda part: word_vectors(encoder, part).half(), parts).float()
        variance, mean = torch.var_mean(vectors[:trained], 0, correction=0)
        spread = len(mean) * (variance + variance.mean()) / 2 + torch.finfo().eps
        scales = _VECTOR_LENGTH * spread.rsqrt()
        vectors.sub_(mean).mul_(scales)
    most = max(_MOST_WEIGHTS // len(states), _FEWEST_FEATURES)
    names, factors = learn_features(final.words, most)
    logger.info("Kept %s features.", f"{len(names):,}")
    index, support = {name: row for row, name in enumerate(names)}, None
    if len(states) > MANY_STATES:  # A rare feature has weights only for the types that it marks.
        marks = sparse.csr_array(states.types[:, None] == states.types)[final.targets(states)]
        product = factors.sights @ factors.features
        support = Support.choose(product, marks, len(states), trained, 2 * _MOST_WEIGHTS)

    def solve(corpus: Corpus, c: float, tolerance: float) -> tuple[Tensor, Tensor]:
        features = WordFeatures(factors, vectors[: sum(corpus.lengths)], support)
        targets, start = corpus.targets(states), search.state.best.get("weights")
        solver = CrfSolver(features, targets, corpus.lengths, states, start, c, tolerance)
        search.solve(solver, c)
        return solver.weights()

    def scorer(weight: Tensor, transitions: Tensor) -> tuple[CrfScorer, Tensor]:
        """Return the scorer without an encoder, and the weights of the scaled vectors."""
        own, dense = weight.split([len(weight) - len(mean), len(mean)])
        mix = shared(torch.eye(len(states)), states)
        rows = support.unpack(own, len(names)) if support else own.numpy()
        rows = rows @ (sparse.csr_array(mix.numpy()) if support else mix.numpy())
        return CrfScorer(index, rows, transitions.numpy()), dense @ mix

    def with_encoder(crf: CrfScorer, dense: Tensor) -> CrfScorer:
        weight = dense * scales[:, None]
        head = ArrayHead(weight.numpy(), (-mean @ weight).numpy())
        return replace(crf, encoder=encoder, head=head) if encoder else crf

    for c in search.untried(_C_VALUES):
        crf, dense = scorer(*(weights := solve(train, c, _SEARCH_TOLERANCE)))
        scores = crf.scores(validation.words) + (vectors[trained:] @ dense).numpy()
        f1 = _f1(best_spans(scores, crf.transitions, states, validation.lengths), validation.spans)
        logger.info("C = %g: validation F1 %.3f.", c, f1)
        search.record({"c": c, "f1": f1}, f1 >= search.state.best.get("f1", 0), weights=weights)
    details = search.details(len(final))
    solutions = solve(final, details["c"], _FINAL_TOLERANCE), search.state.best["weights"]
    kept, validated = (with_encoder(*scorer(*weights)) for weights in solutions)
    return kept, validated, details


def _f1(found: list[dict[Span, float]], wanted: list[list[Span]]) -> float:
    right = sum(len({*a} & {*b}) for a, b in zip(found, wanted, strict=True))
    return precision_recall_f1(right, sum(map(len, found)), sum(map(len, wanted)))["f1"]
