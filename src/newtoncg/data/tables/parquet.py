"""Parquet files."""

import io
import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from newtoncg.data.limits import check_unpacked
from newtoncg.data.tables.rows import cell_text
from newtoncg.errors import InputError, missing_extra

_BATCH = 64  # Few rows at a time, since one stored value may be repeated in every row.


def parquet_records(file: io.BufferedReader, name: str, labels: Collection[str]) -> Iterator[Any]:
    """Yield each row as a record. `labels` are a model's, in lower case."""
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
        features = None  # Hugging Face's description of the columns
        with suppress(LookupError, TypeError, ValueError, RecursionError):
            features = json.loads(parquet.schema_arrow.metadata[b"huggingface"])["info"]["features"]
        for batch in parquet.iter_batches(_BATCH, use_threads=False):
            unpacked += batch.nbytes
            check_unpacked(name, unpacked, packed)
            for row in zip(*map(_values, batch.columns), strict=True):
                yield _named(dict(zip(batch.schema.names, row, strict=True)), features, labels)
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{name} cannot be read as Parquet: {error}") from None


def _values(column: Any) -> list[Any]:
    """Return a column's cells. Times that Python cannot hold, such as nanoseconds, become text."""
    try:
        return column.to_pylist()
    except (ValueError, OverflowError):
        return column.cast(_without_times(column.type)).to_pylist()


def _without_times(kind: Any) -> Any:
    import pyarrow

    if pyarrow.types.is_struct(kind):
        return pyarrow.struct([field.with_type(_without_times(field.type)) for field in kind])
    if pyarrow.types.is_map(kind):
        return pyarrow.map_(_without_times(kind.key_type), _without_times(kind.item_type))
    if pyarrow.types.is_nested(kind):
        return pyarrow.large_list(_without_times(kind.value_type))
    return pyarrow.string() if pyarrow.types.is_temporal(kind) else kind


def _named(value: Any, feature: Any, labels: Collection[str]) -> Any:
    """Replace each `ClassLabel` number by its name, unless the model knows it by its number."""
    if isinstance(feature, list) and feature:
        return _named(value, feature[0], labels)
    if not isinstance(feature, dict):
        return value
    if isinstance(value, list):
        return [_named(item, feature, labels) for item in value]
    if "_type" in feature and "feature" in feature:
        return _named(value, feature["feature"], labels)
    if isinstance(value, dict):
        return {key: _named(item, feature.get(key), labels) for key, item in value.items()}
    if feature.get("_type") != "ClassLabel" or not isinstance(value, int):
        return value
    if value < 0:  # unlabelled
        return None
    names = feature.get("names")
    name = cell_text(names[value] if isinstance(names, list) and value < len(names) else value)
    return value if str(value) in labels and name.casefold() not in labels else name
