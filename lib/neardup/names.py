"""Names that users give."""

TABLE_PREFIX = "table:"
# A text that is exactly one of these is missing.
NAN_SPELLINGS = ("NaN", "nan")
# Columns that we add beside the user's start with this, and reach no output.
OURS = "__neardup_"
GENERATED_ID = f"{OURS}id"
# In a field's metadata: the type as which SQL sees a CSV column of numbers, whose text goes to kept/ as it was.
NUMBER_TYPE = f"{OURS}number_type"


def quoted(name: str) -> str:
    """The column of this very name, whatever dots or backticks it holds."""
    return "`" + name.replace("`", "``") + "`"
