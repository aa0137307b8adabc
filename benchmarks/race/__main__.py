"""Race untuned NewtonCG against tuned optimizers. benchmarks/race/README.md gives the method.

A race goes on where it was stopped. `quick` takes the small workloads at a fifth of their budgets,
`full` is that of the manual, and `large` needs a GPU.
"""

import argparse
import os
import sys
from pathlib import Path

import transformers

from benchmarks.race.optimizers import TUNED, UNTUNED
from benchmarks.race.page import tables
from benchmarks.race.standings import read_boards
from benchmarks.race.track import Track
from benchmarks.race.workloads.catalogue import WORKLOADS, large, quick
from benchmarks.setup_process import prepare
from newtoncg.errors import InputError

FORMS = {"quick": quick, "full": WORKLOADS.copy, "large": large}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.race", description=__doc__)
    parser.add_argument("form", choices=FORMS)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--peers", nargs="+", choices=TUNED | UNTUNED, default=TUNED | UNTUNED)
    parser.add_argument("--seeds", type=int, default=3, help="the most on any workload")
    parser.add_argument("--out", type=Path, help="a folder; by default runs/bench-FORM")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only-peers", action="store_true", help="do not run NewtonCG")
    parser.add_argument("--again", action="store_true", help="drop NewtonCG's stored runs first")
    given = parser.parse_args(arguments)
    workloads, software = FORMS[given.form](), prepare(threads=1)
    folder = given.out or Path("runs") / f"bench-{given.form}"
    for name in filter(workloads.__contains__, given.workloads):
        track = Track(workloads[name], folder / f"{name}.jsonl", given.device, software)
        if given.again:
            track.forget_ours()
        track.race(given.peers, given.seeds, ours=not given.only_peers)
    print(tables(read_boards(folder, workloads))["leads"])


if __name__ == "__main__":
    os.environ["KINETO_LOG_LEVEL"] = "6"  # Or the profiler announces every start and stop.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
