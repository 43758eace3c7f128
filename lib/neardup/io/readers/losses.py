"""Finding, before any work, which ways of writing an input's rows would alter one of their values."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import partial

import pyarrow as pa
from pyarrow.types import is_duration, is_timestamp
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from neardup.io.formats.arrow_types import has_leaf, is_nanoseconds, leaf_values, leaves
from neardup.io.formats.columnar import ColumnarParser, OrcParser, ParquetParser
from neardup.io.formats.json.parser import JsonParser
from neardup.io.formats.losses import BY_CLUSTERS, Loss, Losses, kept_only_by_arrow
from neardup.io.readers import Input
from neardup.io.readers.errors import explaining_read_errors
from neardup.io.readers.orc_losses import orc_losses
from neardup.io.readers.source import Source
from neardup.io.readers.transport import Arrival, map_pieces, pieces_of

_TRAITS = pa.schema({"column": pa.string(), "has_nanoseconds": pa.bool_(), "is_far": pa.bool_()})


def losses_of(opened: Input) -> Losses:
    """Find an input's losses, reading its times once if their types do not tell. A table has none."""
    source, parser = opened.files or (None, None)
    if isinstance(parser, JsonParser):
        return _json_losses(parser)
    if not (source and isinstance(parser, ColumnarParser)):
        return Losses()
    if parser.losses is None:
        with explaining_read_errors():
            names = set(opened.columns) - set(opened.partition_columns)
            stored = StructType([field for field in opened.rows.schema if field.name in names])
            is_orc = isinstance(parser, OrcParser)
            parser.losses = orc_losses(source, parser, stored) if is_orc else _columnar_losses(source, parser)
    return parser.losses


def require_exact_rows(opened: Input) -> None:
    """Refuse a SOURCE with a value that would not reach TARGET as it is."""
    if loss := losses_of(opened).in_spark:
        raise loss.refusal("TARGET")


def _json_losses(parser: JsonParser) -> Losses:
    for what, (path, line) in sorted(parser.found.losses.items()):
        remedy = "Mend that line, or keep it as it is in a kept/ with --kept-format jsonl or same"
        loss = Loss(f"line {line} of {path}, which has {what}", remedy)
        return Losses(loss, loss)
    for key in parser.rounded_keys():
        remedy = "Give --read-option primitivesAsString=true, which reads numbers as text"
        return kept_only_by_arrow(f'a number under "{key}" that has more digits than a double holds', remedy)
    return Losses()


def _columnar_losses(source: Source, parser: ColumnarParser) -> Losses:
    """Find the losses of Parquet or Arrow. Spark holds microseconds, and gets a duration as a bare count."""
    fields = [field for schema in parser.found.values() for field in schema]
    names = set()
    if isinstance(parser, ParquetParser) and parser.may_hide_nanoseconds:
        names = {field.name.lower() for field in fields if has_leaf(field.type, is_timestamp)}
    elif source.setting("kept_format") not in (["parquet"], ["same"]):  # Those two keep a declared unit anyway.
        names = {field.name.lower() for field in fields if has_leaf(field.type, is_nanoseconds)}
    if names:
        traits = map_pieces(source, pieces_of(source, parser), partial(_traits, parser, names), _TRAITS)
        found = traits.groupBy("column").agg(F.max("has_nanoseconds"), F.max("is_far")).collect()
        parser.in_nanoseconds = sorted(name for name, has_nanoseconds, _ in found if has_nanoseconds)
        for name in sorted(name for name, has_nanoseconds, is_far in found if has_nanoseconds and is_far):
            loss = Loss(f'both the nanoseconds in column "{name}" and its times before 1678 or after 2261', BY_CLUSTERS)
            return Losses(loss, loss, loss)
        for name in parser.in_nanoseconds:
            return kept_only_by_arrow(f'the nanoseconds in column "{name}"')
    units: dict[tuple[str, ...], pa.DataType] = {}
    for field in fields:
        for path, leaf in leaves(field.type, (field.name.lower(),)):
            if is_duration(leaf) and units.setdefault(path, leaf) != leaf:
                return kept_only_by_arrow(f'the durations in column "{field.name}", whose unit varies between files')
    return Losses()


def _traits(parser: ColumnarParser, names: set[str], arrivals: Iterable[Arrival]) -> Iterator[pa.RecordBatch]:
    """Find the `_TRAITS` of these columns. INT96 is read twice: microseconds cut it, and nanoseconds may wrap round."""
    coarse, fine = deepcopy(parser), deepcopy(parser)
    coarse.wanted = fine.wanted = lambda name: name.lower() in names
    fine.in_nanoseconds = names
    found = set()
    for _, piece, path, _ in arrivals:
        for (cut, _), (whole, _) in zip(coarse.read(piece, path), fine.read(piece, path)):
            for name in filter(coarse.wanted, cut.column_names):
                columns = (leaf_values(rows[name].combine_chunks()) for rows in (cut, whole))
                found |= {(name.lower(), *_traits_of(*pair)) for pair in zip(*columns) if is_timestamp(pair[0].type)}
    yield pa.RecordBatch.from_pylist([dict(zip(_TRAITS.names, row)) for row in found], _TRAITS)


def _traits_of(cut: pa.Array, whole: pa.Array) -> tuple[bool, bool]:
    """Whether these times have nanoseconds, and whether any is too far from 1970 to be counted in them."""
    counts = cut.drop_null().view(pa.int64()).to_numpy()
    if is_nanoseconds(cut.type):
        return bool((counts % 1000).any()), False
    step = {"s": 10**9, "ms": 10**6, "us": 10**3}[cut.type.unit]
    is_far = abs(counts) >= 2**63 // step
    if not is_nanoseconds(whole.type):
        return False, bool(is_far.any())
    nanoseconds = whole.drop_null().view(pa.int64()).to_numpy()
    # Old pyarrow wrote times before 1970 so that they seem far, and are read right only in nanoseconds. A time that is
    # truly far wraps round to no whole microsecond.
    return bool((nanoseconds != counts * step).any()), bool((is_far & (nanoseconds % 1000 != 0)).any())
