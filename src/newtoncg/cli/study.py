"""`newtoncg study`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from newtoncg.cli.output import JsonFlag, print_json, print_table, printable
from newtoncg.cli.read_flags import ReadFlags
from newtoncg.cli.train import Switch
from newtoncg.data.options import NO_OPTIONS
from newtoncg.experiments.study.settings import StudySettings

_DEFAULTS = StudySettings()
# The heading of each figure, and its format.
_COLUMNS = {
    "optimizer": ("Optimizer", ""),
    "lr": ("Rate", "g"),
    "best_loss": ("Best loss", ".4f"),
    "start_accuracy": ("After Adam", ".1%"),
    "highest_accuracy": ("Best accuracy", ".1%"),
    "last_accuracy": ("Last", ".1%"),
    "fallback_fraction": ("Test fired", ".1%"),
    "seconds": ("Seconds", ",.1f"),
}

Flags = Annotated[StudySettings, Parameter(name="*", group="Experiments", negative_iterable=())]


def study(
    *,
    out: Path | None = None,
    resume: Switch = False,
    overwrite: Switch = False,
    json: JsonFlag = False,
    settings: Flags = _DEFAULTS,
    options: ReadFlags = NO_OPTIONS,
) -> None:
    """Run the experiments of the 2021 study of Newton-CG again, and write a report.

    Parameters
    ----------
    out
        The folder for results.json, curves.csv and report.html. By default `runs/study-SCALE`.
    resume
        Go on from the finished runs in --out. That is also the default, unless --overwrite.
    overwrite
        Discard the results in --out.
    """
    from newtoncg.experiments.folder import PAGE
    from newtoncg.experiments.study.job import study_into
    from newtoncg.experiments.study.summary import FOUND, outcome

    folder = out.expanduser() if out else Path("runs", f"study-{settings.scale}")
    sections = study_into(folder, settings, options, overwrite=overwrite and not resume)
    if json:
        experiments = [
            {
                "experiment": part.experiment,
                "model": part.model,
                "published": section.facts[FOUND],
                "optimizers": [outcome(entry) for entry in section.entries],
            }
            for part, section in sections.items()
        ]
        print_json({"out": str(folder), "scale": settings.scale, "experiments": experiments})
        return
    for section in sections.values():
        _print_outcomes([outcome(entry) for entry in section.entries], section.title)
        print(f"{FOUND}: {printable(section.facts[FOUND])}")
    print(f"\nReport: {printable(str(folder / PAGE))}")


def _print_outcomes(outcomes: list[dict[str, Any]], title: str) -> None:
    """Print the columns that any row has a figure for."""
    rows = [
        {
            heading: "" if row[name] is None else format(row[name], layout)
            for name, (heading, layout) in _COLUMNS.items()
        }
        | {"Diverged": "yes" if row["diverged"] else ""}
        for row in outcomes
    ]
    header = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    print_table(header, ([row[heading] for heading in header] for row in rows), title)
