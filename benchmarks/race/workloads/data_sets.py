"""Where the benchmark's data sets lie."""

import os
from pathlib import Path

from newtoncg.errors import InputError

DATA = Path(os.environ.get("NEWTONCG_DATA", Path(__file__).parents[4] / "shared" / "data"))


def data_file(name: str) -> Path:
    if not (path := DATA / name).is_file():
        raise InputError(f"{path} does not exist.")
    return path
