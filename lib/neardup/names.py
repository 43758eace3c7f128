"""Names that users give."""

TABLE_PREFIX = "table:"


def quoted(name: str) -> str:
    """The column of this very name, whatever dots or backticks it holds."""
    return "`" + name.replace("`", "``") + "`"
