"""Reading a file for a saved model in the encoding that its training file had."""

import codecs
import logging
from dataclasses import replace
from pathlib import Path

from newtoncg.data.options import NO_OPTIONS, ReadOptions
from newtoncg.data.source import is_utf8
from newtoncg.storage.model_folder import damage_reported, read_manifest

logger = logging.getLogger(__name__)


def with_trained_encoding(options: ReadOptions, folder: Path, source: Path) -> ReadOptions:
    """Fall back on training's `--encoding` for files that are not UTF-8.

    Those that are stay so, because an encoding such as cp1252 would garble them without an error.
    A pipe cannot be tried first.
    """
    with damage_reported(folder):
        inputs = read_manifest(folder.expanduser()).get("inputs", {})
        trained = inputs.get("--encoding", NO_OPTIONS.encoding)
        if options.encoding != NO_OPTIONS.encoding or codecs.lookup(trained).name == "utf-8":
            return options
    files = source.rglob("*") if source.is_dir() else [source, Path(options.labels or source)]
    if all(is_utf8(file) for file in files if file.is_file() and not file.name.startswith(".")):
        return options
    logger.info(
        "%s is not UTF-8, so it is read with --encoding %s, as in training.", source, trained
    )
    return replace(options, encoding=trained)
