"""Counts in messages, with nouns and verbs that agree with them."""


def counted(count: int, noun: str) -> str:
    """A count with its noun, which is given in the singular: "1 row", "1,200 rows", "2 batches"."""
    plural = f"{noun}es" if noun.endswith(("ch", "sh", "s", "x")) else f"{noun}s"
    return f"{count:,} {agreeing(count, noun, plural)}"


def agreeing(count: int, singular: str, plural: str) -> str:
    """The words that go with a count, such as "is kept" or "are kept"."""
    return singular if count == 1 else plural
