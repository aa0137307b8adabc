"""Each task's default model beside plain peers, on public data.

A benchmark is a module here with `run() -> list[dict]`. Each dict is a row of the page:
`{"data": "sick", "system": "newtoncg", "Pearson": 0.82, "seconds": 9.1}`. Each key is a column.
"""

import os
from pathlib import Path


def data_folder() -> Path:
    """Return the folder that holds the public data sets."""
    return Path(os.environ.get("NEWTONCG_DATA", "data"))
