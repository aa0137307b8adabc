"""Train the linear models on public data sets by the real command, and score each test set."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.ngrams.command import newtoncg

# Name: training file, test file, flags for reading both, flags for training.
SETS = {
    "imdb": (None, None, "", ""),
    "banking77": ("banking77/train.csv", "banking77/test.csv", "", ""),
    "sst2": ("sst2/stsa.binary.train", "sst2/stsa.binary.test", "", ""),
    "thucnews": ("thucnews_zh/dev.txt", "thucnews_zh/test.txt", "", ""),
    "trec": ("trec/train_5500.label", "trec/TREC_10.label", "--encoding cp1252", ""),
    "germeval": (
        "germeval2018/germeval2018.training.txt",
        "germeval2018/germeval2018.test.txt",
        "--label-column 2",
        "--class-weight balanced",
    ),
    "banking77-pretrained": ("banking77/train.csv", "banking77/test.csv", "", "--model pretrained"),
}


def measure(data: Path, name: str) -> str:
    train, test, reading, training = SETS[name]
    with tempfile.TemporaryDirectory() as model:
        source = data / train if train else name
        run = newtoncg("train", source, "--out", model, *reading.split(), *training.split())
        line = f"{name}: C = {run.json['c']:g}, validation {run.json['validation']['accuracy']:.2%}"
        if test:
            scores = newtoncg("evaluate", model, data / test, *reading.split()).json
            line += f", test {scores['accuracy']:.2%}, macro F1 {scores['macro_f1']:.3f}"
    return f"{line}; trained in {run}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--only", nargs="+", choices=SETS, default=list(SETS))
    arguments = parser.parse_args()
    for name in arguments.only:
        print(measure(arguments.data, name), flush=True)


if __name__ == "__main__":
    main()
