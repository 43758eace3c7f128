"""Names that users give."""

TABLE_PREFIX = "table:"
# The value in the name of a partition's folder that stands for null.
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# A text that is exactly one of these is missing.
NAN_SPELLINGS = ("NaN", "nan")
# In a column of numbers, so are these.
NULL_SPELLINGS = ("", "NA", "N/A", "n/a", "#N/A", *NAN_SPELLINGS, "null", "NULL", "\\N")
# A whole number as pandas writes it in a column with blanks. With three zeros, 1.000 might be a thousand.
WHOLE_WITH_POINT = r"-?[0-9]+\.00?"
# Columns that we add beside the user's start with this, and reach no output.
OURS = "__neardup_"
GENERATED_ID = f"{OURS}id"
# In a field's metadata: the type as which SQL sees a CSV column of numbers, whose text goes to kept/ as it was.
NUMBER_TYPE = f"{OURS}number_type"
# In a field's metadata: a reader added the column under a name that users may give, so `*` leaves it out.
ADDED = f"{OURS}added"
FieldPath = tuple[str, ...]  # a column's name, and those of the nested fields that lead on from it


def quoted(name: str) -> str:
    """Quote a column's name for SQL, whatever dots or backticks it holds."""
    return "`" + name.replace("`", "``") + "`"
