"""The values of an input that one way of writing or another would alter."""

from typing import NamedTuple

from neardup.errors import InputError

TO_PARQUET = "Use `dedup --write-kept`, whose Parquet keeps them"
BY_CLUSTERS = (
    "Run `dedup` without --write-kept, and delete the rows that clusters/ drops with the program that wrote them"
)


class Loss(NamedTuple):
    values: str
    remedy: str

    def refusal(self, output: str) -> InputError:
        return InputError(f"{output} cannot hold {self.values}. {self.remedy}.")


class Losses(NamedTuple):
    """For each way of writing, some values that it would alter, or None if it is exact."""

    in_spark: Loss | None = None
    in_table: Loss | None = None  # in one table of all the files, whether Spark or pyarrow reads them
    in_copies: Loss | None = None  # in files that are written again in their own format
    needs_arrow: bool = False  # for that table


def kept_only_by_arrow(values: str, remedy: str = TO_PARQUET) -> Losses:
    return Losses(in_spark=Loss(values, remedy), needs_arrow=True)
