"""Fitting the two linear models, which differ only in where their features come from."""

from newtoncg.inference.device import pick_device
from newtoncg.models.encoder import Encoder
from newtoncg.training.checkpoint import Checkpoints, fingerprint
from newtoncg.training.convex_ngram import NgramFeatures
from newtoncg.training.convex_pretrained import EncodedFeatures, encode
from newtoncg.training.convex_search import Search
from newtoncg.training.problem import Fitted, Problem
from newtoncg.training.settings import TrainSettings


def fit_convex(problem: Problem, settings: TrainSettings, checkpoints: Checkpoints) -> Fitted:
    """Fit `ngram` or `pretrained`, going on from the checkpoint if there is one."""
    texts = problem.train.texts + problem.validation.texts
    if settings.model == "ngram":
        search = Search(problem, checkpoints)
        return search.run(NgramFeatures(texts, len(problem.labels)).design)

    encoder = Encoder.fetch(settings.embeddings, settings.max_length, pick_device(settings.device))
    checkpoints.identity["the encoder"] = fingerprint(*encoder.network.state_dict().values())
    search = Search(problem, checkpoints)
    vectors = encode(encoder, texts, search.progress.encoded, search.save_if_due)
    return search.run(EncodedFeatures(encoder, vectors).design)
