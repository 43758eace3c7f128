"""Applying edits to a file's rows as they are read: dropping some, and giving others new values."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neardup.io.formats.arrow_types import conformed, without_views
from neardup.io.formats.json.records import Literal
from neardup.io.formats.streams import TextParser
from neardup.io.readers.positions import ROW
from neardup.io.readers.transport import Arrival
from neardup.names import FieldPath


class EditLayout(NamedTuple):
    """The columns of an edit, which is a row with ROW, `dropped`, `copies`, and new values or else nulls."""

    paths: Sequence[FieldPath]  # the input's columns that the new values v0, v1 and so on are for
    copies_column: str | None  # takes `copies`, and 1 in any row without an edit
    packed: Mapping[FieldPath, pa.DataType | None]  # those whose values come `packed`, with their type; None for JSON

    @property
    def added_columns(self) -> dict[str, pa.DataType]:
        return {self.copies_column: pa.int64()} if self.copies_column else {}


def packed(value: pa.Array, kind: pa.DataType) -> bytes:
    """Serialise one value to bytes, which pass through Spark as they are."""
    return pa.record_batch([conformed(value, kind)], ["value"]).serialize().to_pybytes()


def _unpacked(values: pa.Array, kind: pa.DataType) -> pa.Array:
    schema, is_there = pa.schema({"value": kind}), values.is_valid().to_numpy(zero_copy_only=False)
    present = [pa.ipc.read_record_batch(pa.py_buffer(value), schema)[0] for value in values.drop_null().to_pylist()]
    return pa.concat_arrays(present).take(pa.array(is_there.cumsum() - 1, mask=~is_there))


class Cursor:
    """A reader of the rows that were sent with a piece, which keeps in step with the piece's own rows."""

    def __init__(self, arrival: Arrival) -> None:
        self._batches, self._held, self._position = arrival.rows, next(arrival.rows, None), arrival.piece.start

    def advance(self, count: int) -> tuple[pa.RecordBatch, np.ndarray] | None:
        """Take what was sent about the piece's next `count` rows, if anything, and the index of each among those."""
        first, taken = self._position + 1, []
        self._position += count
        while self._held is not None:
            end = int(np.searchsorted(self._held[ROW].to_numpy(), self._position, "right"))
            taken.append(self._held[:end])
            if end < len(self._held):
                self._held = self._held[end:]
                break
            self._held = next(self._batches, None)
        if not any(map(len, taken)):
            return None
        sent = pa.concat_batches(taken)
        return sent, sent[ROW].to_numpy() - first


class Editor:
    """The edits to one piece, which it applies to each chunk in turn while it counts the rows."""

    def __init__(self, arrival: Arrival, layout: EditLayout) -> None:
        self.number, self.piece, self.path, _ = arrival
        self._cursor, self.layout = Cursor(arrival), layout
        self.seen, self.kept = 0, 0

    def may_change(self, column: str) -> bool:
        return any(path[0].lower() == column.lower() for path in self.layout.paths)

    def _advance(self, count: int) -> tuple[np.ndarray, list[tuple[FieldPath, pa.Array]]]:
        """Take the edits to the next rows. Return which rows are kept, and each column that has a new value."""
        keeps, copies, new = np.ones(count, bool), np.ones(count, np.int64), []
        if found := self._cursor.advance(count):
            edits, places = found
            keeps[places], copies[places] = ~edits["dropped"].to_numpy(False), edits["copies"].to_numpy()
            edit_of = pc.index_in(np.arange(count), value_set=pa.array(places))
            new = [(path, edits[f"v{number}"].take(edit_of)) for number, path in enumerate(self.layout.paths)]
        if self.layout.copies_column:
            new.append(((self.layout.copies_column,), pa.array(copies)))
        self.seen, self.kept = self.seen + count, self.kept + int(keeps.sum())
        kinds = {path: kind for path, kind in self.layout.packed.items() if kind is not None}
        return keeps, [
            (path, _unpacked(values, kinds[path]) if path in kinds else values)
            for path, values in new
            if values.null_count < count
        ]

    def edit_table(self, rows: pa.Table) -> pa.Table:
        keeps, new = self._advance(len(rows))
        for (name, *fields), values in new:
            if name == self.layout.copies_column:
                rows = rows.append_column(name, values)
            else:
                place = [column.lower() for column in rows.column_names].index(name.lower())
                values = _replaced(rows[place].combine_chunks(), fields, values)
                rows = rows.set_column(place, rows.field(place), values)
        if keeps.all():
            return rows
        kept = np.flatnonzero(keeps)
        return pa.table([_taken(column.combine_chunks(), kept) for column in rows.columns], rows.schema)

    def edit_records(self, records: Any, parser: TextParser) -> pa.Array:
        keeps, new = self._advance(len(records))
        if new:
            records = records.to_pylist() if isinstance(records, pa.Array) else records
            paths, columns = zip(*((path, self._in_python(path, values)) for path, values in new))
            for place, row in enumerate(zip(*columns)):
                if keeps[place] and (values := {path: value for path, value in zip(paths, row) if value is not None}):
                    records[place] = parser.with_values(records[place], values)
        return (records if isinstance(records, pa.Array) else pa.array(records, pa.large_string())).filter(keeps)

    def _in_python(self, path: FieldPath, values: pa.Array) -> list[Any]:
        if path in self.layout.packed and self.layout.packed[path] is None:
            return [text and Literal(text.decode()) for text in values.to_pylist()]
        return values.to_pylist()


def _replaced(old: pa.Array, fields: Sequence[str], new: pa.Array) -> pa.Array:
    if fields:
        named = [(field.name.lower(), old.field(place)) for place, field in enumerate(old.type)]
        children = [_replaced(child, fields[1:], new) if name == fields[0].lower() else child for name, child in named]
        return pa.StructArray.from_arrays(children, fields=list(old.type), mask=old.is_null())
    places = np.arange(len(old))
    is_new = new.is_valid().to_numpy(zero_copy_only=False)
    return _taken(pa.concat_arrays([old, conformed(new, old.type)]), np.where(is_new, places + len(old), places))


def _taken(values: pa.Array, places: np.ndarray) -> pa.Array:
    try:
        return values.take(places)
    except pa.ArrowNotImplementedError:  # as for the string views that Polars writes
        return conformed(conformed(values, without_views(values.type)).take(places), values.type)
