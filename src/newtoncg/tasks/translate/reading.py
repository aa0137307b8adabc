"""The pairs to train on, and those to validate on."""

from dataclasses import replace

from newtoncg.data.corpora.pairs import Pairs
from newtoncg.data.corpora.read_pairs import read_pairs
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data


def read_both(data: Data, settings: TrainSettings) -> tuple[Pairs, Pairs]:
    pairs = read_pairs(data.source, data.options, data.target)
    if not (file := settings.validation_file):
        return pairs, Pairs()
    options = replace(data.options, trained_on=pairs.columns)
    return pairs, read_pairs(file, options, settings.validation_target, "--validation-target")
