"""The options of the commands that work on a store."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from neardup.settings.base import Options
from neardup.settings.comparison import Comparison
from neardup.settings.dedup import DedupOptions
from neardup.settings.rows import Deciding, Job, Publishing, Reading, Rows
from neardup.settings.running import Connecting, Resources, Showing, Writing

STORED_SETTINGS = (*Comparison.model_fields, *Deciding.model_fields, "id_column")
SomeInheriting = TypeVar("SomeInheriting", bound="Inheriting")


class Inheriting(Options):
    """Options that a store may complete. Until `settled`, --method hamming may lack its --max-distance."""

    @classmethod
    def of(cls: type[SomeInheriting], **given: Any) -> SomeInheriting:
        given = {name: value for name, value in given.items() if value is not None}
        try:
            options = cls(**given)
        except ValidationError as invalid:
            waiting = () if any(fault["loc"] for fault in invalid.errors()) else Comparison.model_fields
            options = super().of(**{name: value for name, value in given.items() if name not in waiting})
        options._given = given
        return options

    def settled(self: SomeInheriting, stored: Mapping[str, Any] | None = None) -> SomeInheriting:
        """Lay what was given over what is stored, and validate the whole."""
        fields = type(self).model_fields
        whole = {name: value for name, value in (stored or {}).items() if name in fields} | self._given
        return self._validated(whole)

    def given_settings(self) -> dict[str, Any]:
        """Return the given options that a store fixes, as it would write them, without the defaults that follow."""
        settings = {}
        for name in self._given.keys() & STORED_SETTINGS:
            kind: TypeAdapter = TypeAdapter(type(self).model_fields[name].rebuild_annotation())
            try:
                settings[name] = kind.dump_python(kind.validate_python(self._given[name]), mode="json")
            except ValidationError:
                settings[name] = self._given[name]
        return settings


class Committing(Showing):
    single_writer: bool = False
    """Promise that nothing else writes to the store now. Needed where its file system cannot refuse a second writer."""


class Batched(Committing):
    batch_id: str = Field(min_length=1, max_length=200, coerce_numbers_to_str=True)
    """A name for this batch, such as its date. Repeating it changes nothing and writes the same OUTPUT again."""


class UpdateOptions(Inheriting, DedupOptions, Batched):
    """The options of `neardup.update`. Those that a store fixes default to the store's."""


class DeleteOptions(Inheriting, Resources, Rows, Batched):
    """The options of `neardup.delete`."""


class SyncOptions(Reading, UpdateOptions):
    """The options of `neardup.sync`."""

    batch_id: str = Field("sync", min_length=1, max_length=200, coerce_numbers_to_str=True)
    """A name for this run's batch. The number of its commit is added to the default, and to a name that is taken."""


class CompactOptions(Resources, Committing):
    """The options of `neardup.compact`."""


class RollbackOptions(Resources, Committing):
    """The options of `neardup.rollback`."""

    to: str = Field(min_length=1, coerce_numbers_to_str=True)
    """The id of the last batch to keep."""
    undo_deletes: bool = False
    """Also bring back rows that `delete` has erased since."""


class UpdateJob(Job, Publishing, UpdateOptions):
    pass


class DeleteJob(Job, DeleteOptions):
    pass


class SyncJob(Connecting, SyncOptions):
    pass


class CompactJob(Connecting, Committing):
    pass


class StatusJob(Connecting):
    json_: bool = False
    """Print one JSON object."""


class RollbackJob(Writing, RollbackOptions):
    pass
