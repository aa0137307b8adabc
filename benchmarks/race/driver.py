"""Untuned NewtonCG against tuned optimizers, on the clock. docs/speed.md gives the method.

The quick form has small budgets, one seed, one batch size, fewer optimizers and no costly
workload. Both forms go on where they were stopped, and processes that take different workloads may
share a folder.
"""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.race.files import forget, write_timing
from benchmarks.race.page.tables import tables
from benchmarks.race.peers import OURS, TITLES, family
from benchmarks.race.scores import Board, read_boards
from benchmarks.race.timing import TIMED, measure
from benchmarks.race.track import Form, Track
from benchmarks.race.workloads.catalogue import WORKLOADS
from benchmarks.race.workloads.data_sets import DATA
from benchmarks.setup_process import prepare
from newtoncg.errors import InputError

FORMS = {
    "quick": Form(
        share=0.15,
        seeds=1,
        batch_sizes=1,
        points=5,
        events=("adamw", "soap", "no-solve", "newton-cg"),
        costly=False,
    ),
    "full": Form(share=1.0, seeds=3, batch_sizes=2, points=10, events=tuple(TITLES)),
}


def run_workload(track: Track, events: Sequence[str]) -> None:
    """Train what is missing of those events that the workload has."""
    for name in events:
        if name in track.protocol.entrants:
            track.protocol.standing(name)
            if name == "newton-cg":
                track.protocol.untuned()


def time_workload(track: Track, again: bool) -> None:
    """Time all the finished optimizers together, if one of them is not timed yet."""
    if not track.path.exists():
        return
    board = Board(track.path, track.workload)
    standings = {name: board.scores[name].standing for name in TIMED if name in board.scores}
    untimed = any("pace" not in board.timing.optimizers.get(name, {}) for name in standings)
    if "newton-cg" in standings and (again or untimed):
        write_timing(track.path, measure(track, standings))


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.race", description=__doc__)
    parser.add_argument("form", choices=FORMS)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS)
    parser.add_argument("--optimizers", nargs="+", choices=(*FORMS["full"].events, "ours"))
    parser.add_argument("--out", type=Path, help="a folder; by default runs/bench-FORM")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--overwrite", action="store_true", help="drop these optimizers' runs")
    timing = parser.add_mutually_exclusive_group()
    timing.add_argument("--retime", action="store_true", help="replace the timing")
    timing.add_argument("--no-timing", action="store_true", help="only train")
    return parser.parse_args()


def _race() -> None:
    arguments = parse()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("newtoncg.experiments").setLevel(logging.INFO)
    form, software = FORMS[arguments.form], prepare(threads=1)
    events = list(arguments.optimizers or form.events)
    if "ours" in events:
        events.remove("ours")
        events += [name for name in form.events if family(name) in OURS]
    folder = arguments.out or Path("runs") / f"bench-{arguments.form}"
    usual = [name for name, workload in WORKLOADS.items() if form.costly or not workload.costly]
    for name in arguments.workloads or usual:
        print(f"{name}:", file=sys.stderr)
        path = folder / f"{name}.json"
        if arguments.overwrite:
            forget(path, events)
        track = Track(WORKLOADS[name], form, path, arguments.device, software)
        run_workload(track, events)
        if not arguments.no_timing:
            time_workload(track, arguments.retime)
    blocks = tables(read_boards(folder))
    print(blocks["standings"], blocks["summary"], sep="\n\n")


def main() -> None:
    try:
        _race()
    except InputError as error:
        remedy = "\nSet NEWTONCG_DATA to a folder of the data sets that docs/speed.md names."
        sys.exit(f"{error}{remedy if str(DATA) in str(error) else ''}")
