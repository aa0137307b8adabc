"""NewtonCG against fused Adam at three rates, at equal steps and at equal time, on Multi30k.

    python -m benchmarks.translation ../shared/data/multi30k

Every run trains `train`'s default translator from German to English, from the same weights, and
is scored on the data set's validation pairs. Results are saved run by run: to go on after a stop,
repeat the command.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import torch

from benchmarks.setup_process import prepare
from newtoncg.experiments.records import Result, Run
from newtoncg.experiments.results import Experiment
from newtoncg.tasks.families.minibatch import epoch_count
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.translate.bleu import score
from newtoncg.tasks.translate.corpus import read_corpus
from newtoncg.tasks.translate.learner import TranslateTask
from newtoncg.tasks.translate.train import as_translator

POINTS = 2  # Validations in a run, half way and at the end. The lower loss counts.


class ScoredTask(TranslateTask):
    def validate(self):
        pairs = self.corpus.validation
        scores = score(as_translator(self.model, self.corpus), pairs.sources, pairs.targets)
        return {"loss": scores.loss, "bleu": scores.bleu, "chrf": scores.chrf}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of train.de.gz, val.en.gz and so on")
    parser.add_argument("--out", type=Path, default=Path("runs/translation.json"))
    parser.add_argument("--rates", type=float, nargs="+", default=[1e-3, 3e-3, 1e-2])
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    for name in ("epochs", "limit", "width", "layers", "vocabulary", "max-length"):
        parser.add_argument(f"--{name}", type=int, help="as in train")
    return vars(parser.parse_args())


def read_multi30k(data, changes):
    settings = TrainSettings(
        task="translate",
        validation=data / "val.de.gz",
        validation_target=data / "val.en.gz",
        **{name: value for name, value in changes.items() if value is not None},
    )
    return read_corpus(data / "train.de.gz", settings, target=data / "train.en.gz")


def print_row(budget: str, result: Result):
    run, figures = result.run, "diverged | |"
    if result.best:
        figures = "{loss:.3f} | {bleu:.1f} | {chrf:.1f}".format(**result.best.validation)
    cost = f"{result.steps:,} | {result.seconds:.0f}"
    print(f"| {run.optimizer} | {run.lr or ''} | {budget} | {cost} | {figures} |", flush=True)


def main():
    arguments = parse_arguments()
    data, out, rates, threads = map(arguments.pop, ("data", "out", "rates", "threads"))
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    software = prepare(threads=threads)
    corpus = read_multi30k(data, arguments)
    settings = corpus.settings
    about = corpus.identity | {"the software": software}
    del about["--validation"], about["--validation-target"]  # The folder may move.
    experiment = Experiment(out, about, lambda _: ScoredTask(corpus, settings))

    print("| Optimizer | Rate | Budget | Steps | Seconds | Validation loss | BLEU | chrF |")
    print("| --- " * 8 + "|")
    epochs = epoch_count(settings, len(corpus.train))
    run = Run(optimizer="newton-cg", epochs=epochs, batch_size=settings.batch_size, points=POINTS)
    ours = experiment.result(run)
    print_row("", ours)
    peers = []
    for rate in rates:
        peers.append(experiment.result(replace(run, optimizer="adam", lr=rate)))
        print_row("equal steps", peers[-1])
    # A longer run gets a schedule of its own, sized by the fastest pace that Adam has shown.
    pace = min(peer.seconds / peer.steps for peer in peers)
    longer = round(epochs * ours.seconds / ours.steps / pace, 2)
    for peer in sorted(peers, key=lambda peer: peer.best_loss):
        print_row("equal time", experiment.result(replace(peer.run, epochs=longer)))


if __name__ == "__main__":
    main()
