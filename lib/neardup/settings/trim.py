"""The options of `trim`."""

from neardup.settings.rows import Job


class TrimJob(Job):
    pass
