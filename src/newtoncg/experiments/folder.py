"""The output folder of a set of experiments, in which nothing is lost without `--overwrite`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from newtoncg.errors import InputError
from newtoncg.storage.destination import check_outside_data, check_writable, locked
from newtoncg.training import ranks

RESULTS, PAGE, TABLE, PICTURE = FILES = ("results.json", "report.html", "curves.csv", "curves.svg")


def check_place(folder: Path, source: str, validation: float | Path, overwrite: bool) -> None:
    """Refuse, before any work, a folder in which results would harm the data or other files."""
    check_outside_data(folder, source, validation)
    ours = {(folder / name).resolve() for name in FILES}
    for data in source, str(validation):
        if Path(data).expanduser().resolve() in ours:
            raise InputError(f"The results would replace {data}. Choose another --out.")
    if ranks.launched_size() > 1:
        raise InputError("Experiments run in one process. Start this command without torchrun.")
    check_writable(folder)
    # These could not be made again without the results beside them.
    present = [name for name in FILES if (folder / name).exists()]
    if present and RESULTS not in present and not overwrite:
        raise InputError(
            f"{folder / present[0]} would be lost. Replace it by --overwrite, or choose another "
            "--out."
        )


@contextmanager
def occupied(folder: Path, overwrite: bool) -> Iterator[None]:
    """Keep other commands out, and say how to go on after Ctrl-C or a full disk.

    `overwrite` deletes earlier results and what was made from them, and nothing else.
    """
    with locked(folder):
        for name in reversed(FILES) if overwrite else ():
            (folder / name).unlink(missing_ok=True)
        try:
            yield
        except (KeyboardInterrupt, OSError) as error:
            if (folder / RESULTS).exists():
                error.add_note(
                    f"The finished runs are in {folder / RESULTS}. To go on from them, repeat the "
                    "command with --resume."
                )
            raise
