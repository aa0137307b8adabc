"""Untuned NewtonCG against tuned optimizers, on the clock. docs/speed.md gives the method.

The quick form has small budgets, one seed, one batch size and four optimizers. Both forms go on
where they were stopped, and processes that take different workloads may share a folder.
"""

import argparse
import logging
import sys
from dataclasses import replace
from pathlib import Path

from data_sets import DATA
from peers import TITLES
from race_files import forget, read_timing, write_timing
from race_protocol import UNSCHEDULED
from race_scores import read_boards
from race_tables import tables
from race_timing import peak_megabytes, retime, step_costs
from race_track import Form, Track
from setup_process import prepare
from workloads import WORKLOADS

from newtoncg.errors import InputError
from newtoncg.experiments.race import Standing
from newtoncg.training.loop import denormals_flushed

FORMS = {
    "quick": Form(
        share=0.15,
        seeds=1,
        batch_sizes=1,
        points=5,
        events=("adamw", "soap", "no-solve", "newton-cg"),
    ),
    "full": Form(share=1.0, seeds=3, batch_sizes=2, points=10, events=(*TITLES, *UNSCHEDULED)),
}


def run_workload(track: Track, events: list[str], again: bool) -> None:
    standings = {}
    for name in events:
        if name in TITLES:
            standings[name] = track.protocol.standing(name)
        else:
            track.protocol.unscheduled(name)
    timing = read_timing(track.path)
    if due := {name: value for name, value in standings.items() if again or name not in timing}:
        write_timing(track.path, timing | measure(track, due, again))


@denormals_flushed()
def measure(track: Track, standings: dict[str, Standing], again: bool) -> dict[str, dict]:
    """Measure steps at each optimizer's chosen rate and the workload's default batch size."""
    default = track.protocol.entrants["adamw"].runs[0]
    chosen = {"adamw": track.protocol.course.chosen} | {
        n: s.finals[0] for n, s in standings.items()
    }
    runs = {
        name: replace(result.run, batch_size=default.batch_size, epochs=default.epochs)
        for name, result in chosen.items()
    }
    costs = step_costs(track, runs)
    timing = {
        name: {"step": costs[name], "megabytes": peak_megabytes(track, runs[name])}
        for name in standings
    }
    if again:
        for name, seconds in retime(track, standings).items():
            timing[name]["seconds"] = seconds
    return timing


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("form", choices=FORMS)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--optimizers", nargs="+", choices=FORMS["full"].events)
    parser.add_argument("--out", type=Path, help="a folder; by default runs/bench-FORM")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--overwrite", action="store_true", help="drop these optimizers' runs")
    parser.add_argument("--retime", action="store_true", help="time their finals again, in turns")
    return parser.parse_args()


def main() -> None:
    arguments = parse()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("newtoncg.experiments").setLevel(logging.INFO)
    form, software = FORMS[arguments.form], prepare(threads=1)
    events = arguments.optimizers or form.events
    folder = arguments.out or Path("runs") / f"bench-{arguments.form}"
    for name in arguments.workloads:
        print(f"{name}:", file=sys.stderr)
        path = folder / f"{name}.json"
        if arguments.overwrite:
            forget(path, events)
        track = Track(WORKLOADS[name], form, path, arguments.device, software)
        run_workload(track, events, arguments.retime)
    blocks = tables(read_boards(folder))
    print(blocks["standings"], blocks["summary"], sep="\n\n")


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        remedy = "\nSet NEWTONCG_DATA to a folder of the data sets that docs/speed.md names."
        sys.exit(f"{error}{remedy if str(DATA) in str(error) else ''}")
