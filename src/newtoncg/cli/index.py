"""`newtoncg index`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from newtoncg.cli.flags import DeviceFlag, JsonFlag, ReadFlags, Switch
from newtoncg.cli.output import print_json
from newtoncg.data.corpora.matches import read_searched
from newtoncg.data.options import NO_OPTIONS
from newtoncg.errors import InputError
from newtoncg.tasks.settings import USUAL


def index(
    texts: Annotated[Path, Parameter(allow_leading_hyphen=True, help="A file or a folder.")],
    /,
    *,
    out: Annotated[Path, Parameter(help="The index's folder.")],
    embeddings: Annotated[str, Parameter(help="An encoder, or its folder.")] = USUAL["embeddings"],
    overwrite: Annotated[Switch, Parameter(help="Replace the index in --out.")] = False,
    device: DeviceFlag = "auto",
    json: JsonFlag = False,
    options: ReadFlags = NO_OPTIONS,
) -> None:
    """Prepare up to a million texts for `search`."""
    from newtoncg.tasks.searching import write_index

    if texts.is_dir() and out.expanduser().resolve().is_relative_to(texts.resolve()):
        raise InputError(f"--out {out} lies among the texts in {texts}. Choose another.")
    inputs = read_searched(texts, options)
    rows = write_index(inputs, out.expanduser(), embeddings, device, overwrite)
    print_json({"rows": rows}) if json else print(f"Indexed {rows:,} texts.")
