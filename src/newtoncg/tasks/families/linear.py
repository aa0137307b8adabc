"""Fitting the two linear models, which differ only in where their features come from."""

from functools import partial

from newtoncg.tasks.families.minibatch import fetch_encoder
from newtoncg.tasks.settings import TrainSettings
from newtoncg.training.checkpoint import Checkpoints, fingerprint
from newtoncg.training.linear.ngrams import NgramFeatures
from newtoncg.training.linear.pairs import ngram_pair_designs
from newtoncg.training.linear.search import HeadSearch
from newtoncg.training.problem import Fitted, Problem


def fit_linear(problem: Problem, settings: TrainSettings, checkpoints: Checkpoints) -> Fitted:
    if settings.model == "pretrained":
        return _fit_pretrained(problem, settings, checkpoints)
    search, texts = HeadSearch(problem, checkpoints), problem.all_rows.texts
    if problem.paired:
        return search.run(ngram_pair_designs(problem))
    features = NgramFeatures(texts, problem.objective)
    features.restrict(problem.all_rows.targets, len(problem.train.texts))
    return search.run(features.design)


def _fit_pretrained(problem: Problem, settings: TrainSettings, checkpoints: Checkpoints) -> Fitted:
    """Encode every text once, then fit a head on the vectors."""
    from newtoncg.inference.scorers.pretrained import PretrainedScorer  # These need an extra.
    from newtoncg.training.linear.class_vectors import ClassVectors
    from newtoncg.training.linear.encodings import encode_texts, vector_design, vector_pair_designs

    encoder = fetch_encoder(settings, texts := problem.all_rows.texts, pooled=True)
    checkpoints.identity["the encoder"] = fingerprint(*encoder.network.state_dict().values())
    search = HeadSearch(problem, checkpoints)
    if problem.paired:
        return search.run(vector_pair_designs(encoder, texts, search))
    vectors = encode_texts(encoder, texts, search)
    if problem.few_rows and (classes := problem.final_rows.targets).ndim == 1:
        return search.run(ClassVectors(encoder, vectors, classes, problem.labels).design)
    return search.run(partial(vector_design, partial(PretrainedScorer, encoder), [vectors]))
