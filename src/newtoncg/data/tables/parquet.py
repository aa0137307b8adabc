"""Parquet files."""

import io
from collections.abc import Iterator
from typing import Any

from newtoncg.data.extras import missing_extra
from newtoncg.data.limits import check_unpacked
from newtoncg.data.tables.records import tabulate
from newtoncg.data.tables.rows import Table
from newtoncg.errors import InputError

_BATCH = 64  # Few rows at a time, since one stored value may be repeated in every row.


def read_parquet(file: io.BufferedReader, name: str) -> Table:
    """Return the rows of a Parquet file, with the fields of structs as columns."""
    return tabulate(enumerate(_records(file, name), 1), name, "parquet", "row")


def _records(file: io.BufferedReader, name: str) -> Iterator[dict[str, Any]]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise missing_extra("parquet", "Reading Parquet") from None
    packed, unpacked = file.seek(0, io.SEEK_END), 0
    try:
        parquet = pyarrow.parquet.ParquetFile(file)
        about = parquet.metadata
        stored = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
        check_unpacked(name, stored + 4 * about.num_rows * about.num_columns, packed)
        for batch in parquet.iter_batches(_BATCH, use_threads=False):
            unpacked += batch.nbytes
            check_unpacked(name, unpacked, packed)
            yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError, UnicodeError, OverflowError) as error:
        raise InputError(f"{name} cannot be read as Parquet: {error}") from None
