"""Fitting the two linear models, which differ only in where their features come from."""

from functools import partial

from newtoncg.inference.device import pick_device
from newtoncg.tasks.families.posed import Posed
from newtoncg.training.checkpoint import Checkpoints, fingerprint
from newtoncg.training.linear.ngrams import NgramFeatures
from newtoncg.training.linear.pairs import ngram_pair_designs
from newtoncg.training.linear.search import Search
from newtoncg.training.problem import Fitted


def fit_ngram(posed: Posed, checkpoints: Checkpoints) -> Fitted:
    problem = posed.problem
    search = Search(problem, checkpoints)
    texts = problem.all_rows.texts
    if problem.paired:
        return search.run(ngram_pair_designs(texts, problem.objective.columns))
    features = NgramFeatures(texts, problem.objective)
    features.restrict(problem.all_rows.targets, len(problem.train.texts))
    return search.run(features.design)


def fit_pretrained(posed: Posed, checkpoints: Checkpoints) -> Fitted:
    """Encode every text once, then fit a head on the vectors."""
    from newtoncg.inference.scorers.encoder import Encoder  # These need an extra.
    from newtoncg.inference.scorers.pretrained import PretrainedScorer
    from newtoncg.training.linear.class_vectors import ClassVectors
    from newtoncg.training.linear.encodings import encode_texts, vector_design, vector_pair_designs

    problem, settings = posed.problem, posed.settings
    encoder = Encoder.fetch(settings.embeddings, settings.max_length, pick_device(settings.device))
    checkpoints.identity["the encoder"] = fingerprint(*encoder.network.state_dict().values())
    search = Search(problem, checkpoints)
    texts = problem.all_rows.texts
    if problem.paired:
        return search.run(vector_pair_designs(encoder, texts, search))
    vectors = encode_texts(encoder, texts, search)
    if problem.few_rows and (classes := problem.final_rows.targets).ndim == 1:
        return search.run(ClassVectors(encoder, vectors, classes, problem.labels).design)
    return search.run(partial(vector_design, partial(PretrainedScorer, encoder), [vectors]))
