"""`newtoncg study`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from newtoncg.cli.flags import AfreshFlag, JsonFlag, ReadFlags, ResumeFlag
from newtoncg.cli.output import print_json, print_prose, print_table, printable
from newtoncg.data.options import NO_OPTIONS
from newtoncg.experiments.study.settings import StudySettings

_DEFAULTS = StudySettings()

Flags = Annotated[StudySettings, Parameter(name="*", group="Experiments")]


def study(
    *,
    out: Path | None = None,
    resume: ResumeFlag = False,
    overwrite: AfreshFlag = False,
    json: JsonFlag = False,
    settings: Flags = _DEFAULTS,
    options: ReadFlags = NO_OPTIONS,
) -> None:
    """Run the experiments of the 2021 study of Newton-CG again, and write a report.

    Parameters
    ----------
    out
        The folder for results.json, curves.csv and report.html. By default `runs/study-SCALE`.
    """
    from newtoncg.experiments.folder import PAGE
    from newtoncg.experiments.study.job import study_into
    from newtoncg.experiments.study.outcome import outcome
    from newtoncg.experiments.study.summary import PUBLISHED

    folder = out.expanduser() if out else Path("runs", f"study-{settings.scale}")
    sections = study_into(folder, settings, options, overwrite=overwrite and not resume)
    if json:
        experiments = [
            {
                "experiment": part.experiment,
                "model": part.model,
                "answer": section.summary.answer,
                "published": PUBLISHED[part.experiment, part.model],
                "optimizers": [outcome(entry) for entry in section.entries],
            }
            for part, section in sections.items()
        ]
        print_json({"out": str(folder), "scale": settings.scale, "experiments": experiments})
        return
    for section in sections.values():
        print_table(*section.summary.table(), section.title)
        for line in section.summary.answer, *section.summary.remarks:
            print_prose(line)
    print(f"\nReport: {printable(str(folder / PAGE))}")
