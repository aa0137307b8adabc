"""Fitting the two linear models, which differ only in where their features come from."""

from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.convex_ngram import NgramFeatures
from newtoncg.training.convex_search import Search
from newtoncg.training.problem import Fitted, Problem
from newtoncg.training.settings import TrainSettings


def fit_convex(problem: Problem, settings: TrainSettings, checkpoints: Checkpoints) -> Fitted:
    """Fit `ngram` or `pretrained`, going on from the checkpoint if there is one."""
    if settings.model == "pretrained":
        from newtoncg.training.convex_pretrained import fit_pretrained  # It needs an extra.

        return fit_pretrained(problem, settings, checkpoints)
    search = Search(problem, checkpoints)
    texts = problem.train.texts + problem.validation.texts
    return search.run(NgramFeatures(texts, len(problem.labels)).design)
