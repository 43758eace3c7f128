"""The options of the commands that work on a store."""

from pydantic import Field

from neardup.settings.base import Options
from neardup.settings.dedup import DedupOptions
from neardup.settings.likeness import Likeness
from neardup.settings.rows import Deciding, Job, Publishing, Rows
from neardup.settings.running import Connecting, Resources, Writing


class Batched(Options):
    batch_id: str = Field(min_length=1, max_length=200, coerce_numbers_to_str=True)
    """A name for this batch, such as its date. Repeating it changes nothing and writes the same OUTPUT again."""


class UpdateOptions(DedupOptions, Batched):
    """The options of `neardup.update`. Those that a store fixes default to the store's."""


class DeleteOptions(Resources, Rows, Batched):
    """The options of `neardup.delete`."""


STORED_SETTINGS = (*Likeness.model_fields, *Deciding.model_fields, "id_column")


class UpdateJob(Job, Publishing, UpdateOptions):
    pass


class DeleteJob(Job, DeleteOptions):
    pass


class SyncJob(Connecting):
    pass


class StatusJob(Connecting):
    pass


class RollbackJob(Writing):
    pass
