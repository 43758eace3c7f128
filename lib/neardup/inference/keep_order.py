"""Which reading each term of --keep gets: text, numbers or dates, and in which spelling."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.rows.expressions import chosen_rows
from neardup.rows.keep import text_dates, text_numbers
from neardup.rows.keep.sort_keys import (
    DESCRIPTIONS,
    TEXT,
    UNDECIDED,
    filled_text,
    is_text,
    key_of_text,
    reading_of_type,
)
from neardup.rows.keep.terms import Term, keep_terms
from neardup.rows.prepare import id_of, shown_id
from neardup.settings.base import Inference
from neardup.sql.parsing import as_argument, split_terms
from neardup.wording import agreeing, counted


def with_keep_readings(options: Any, rows: DataFrame, for_store: bool) -> Any:
    """Choose a reading for each undecided term. A store's must also suit the rows that are still to come."""
    terms, known = keep_terms(getattr(options, "keep", None)), getattr(options, "keep_readings", None)
    if not terms or known == "sql" or (known and UNDECIDED not in known):
        return options
    chosen, readings, inferences = chosen_rows(rows, options), list(known or [UNDECIDED] * len(terms)), []
    row_id = shown_id(chosen, id_of(chosen, options.id_column))
    for number, term in enumerate(terms):
        kind = chosen.schema[term.value_column].dataType
        if readings[number] != UNDECIDED:
            continue
        if term.reading or not is_text(kind):
            readings[number] = term.reading or (reading_of_type(kind) if for_store else None)
            continue
        texts = chosen.select(row_id.alias("id"), filled_text(F.col(term.value_column)).alias("text"))
        reading = _TermValues(texts.where("text is not null"), options.keep, number, term).reading(for_store)
        readings[number] = reading
        if reading in DESCRIPTIONS:
            why = "holds neither dates nor numbers" if reading == TEXT else f"is read as {DESCRIPTIONS[reading]}"
            inferences.append(Inference("keep", term.sql + term.suffix, f"{term.sql} {why}"))
    return options.inferring(*inferences, keep_readings=tuple(readings))


class _TermValues(NamedTuple):
    """The values of one term that are not missing, as `id` and `text`."""

    texts: DataFrame
    keep: str
    number: int
    term: Term

    @property
    def text(self) -> Column:
        return F.col("text")

    def reading(self, for_store: bool) -> str:
        is_number = [text_numbers.is_number(self.text, reading) for reading in text_numbers.READINGS]
        filled, numbers, dates, ambiguous = self.texts.agg(
            F.count("*"),
            F.count_if(is_number[0] | is_number[1]),
            *(F.count_if(self.text.rlike(test)) for test in (text_dates.MAY_BE_A_DATE, text_dates.MAY_BE_AMBIGUOUS)),
        ).collect()[0]
        if not filled:
            return UNDECIDED
        if 2 * numbers > filled:
            self._require_one_currency()
            return self._best_reading(dict(zip(text_numbers.READINGS, is_number)), filled, for_store)
        if 2 * dates > filled:
            readings = list(text_dates.READINGS) if ambiguous else ["date_iso"]
            fits = {reading: text_dates.microseconds_of(self.text, reading).isNotNull() for reading in readings}
            return self._best_reading(fits, filled, for_store)
        return TEXT

    def _best_reading(self, fits: dict[str, Column], filled: int, for_store: bool) -> str:
        """Choose the reading that all values fit, or refuse. `fits` has the test of a text for each reading."""
        tested = self.texts.select("id", "text", *(test.alias(reading) for reading, test in fits.items()))
        fits_any = F.greatest(*fits, self.text.rlike(text_dates.DATE_IN_WORDS))
        some, *found = tested.agg(F.count_if(fits_any), *map(F.count_if, fits)).collect()[0]
        counts = dict(zip(fits, found))
        best = [reading for reading, count in counts.items() if count == max(found)]
        if 2 * some <= filled:
            return TEXT
        if max(found) < filled:
            example = tested.where(~F.col(best[0])).agg(F.min("id")).collect()[0][0]
            raise self._misfit_error(["date_iso"] if "date_iso" in best else best, filled - max(found), filled, example)
        if len(best) > 1 and not self._agree(best, for_store):
            depends = "A store needs one reading for all its batches" if for_store else "Their order depends on which"
            choices = "; ".join(f"for {DESCRIPTIONS[reading]}, {self._keep_with(f'to_{reading}')}" for reading in best)
            raise InputError(
                f"the values of {self.term.sql} in --keep can be read in more than one way. {depends}: {choices}."
            )
        return best[0]

    def _agree(self, readings: Sequence[str], for_store: bool) -> bool:
        """Whether the readings give the same order. For a store they must give the same values."""
        first, *others = readings
        if first == "date_iso":  # which every other reading takes alike
            return True
        if for_store and first in text_dates.READINGS:
            return False
        if first in text_numbers.READINGS and self.texts.where(self.text.rlike(r"[.,]\d|\d[.,]")).isEmpty():
            return True
        distinct = self.texts.select("text").distinct()
        keys = distinct.select([key_of_text(self.text, name).alias(name) for name in readings])
        in_order = Window.partitionBy(F.isnull(first)).orderBy(*readings)
        rises = [F.col(name) > F.lag(name).over(in_order) for name in (first, *others)]
        return not for_store and keys.distinct().select(F.least(*rises).alias("rises")).where("not rises").isEmpty()

    def _require_one_currency(self) -> None:
        currency = F.nullif(F.regexp_extract(self.text, text_numbers.CURRENCY, 0), F.lit(""))
        amounts = self.texts.where(self.text.rlike(r"\d"))
        least, greatest = amounts.agg(F.min(currency), F.max(currency)).collect()[0]
        if least != greatest:
            raise InputError(
                f"the amounts of {self.term.sql} in --keep are in more than one currency, such as {least} and "
                f"{greatest}. Convert them with --select, or order by the numbers alone with "
                f"{self._keep_with('to_number_point')} (or to_number_comma, for 1.234,5)."
            )

    def _misfit_error(self, readings: Sequence[str], misfits: int, filled: int, example: str) -> InputError:
        choices = ", or ".join(self._keep_with(f"try_to_{reading}") for reading in readings)
        return InputError(
            f"{self.term.sql} in --keep looks like {DESCRIPTIONS[readings[0]]}, but {misfits:,} of its "
            f"{counted(filled, 'value')} {agreeing(misfits, 'is', 'are')} not written so, as in the row with id "
            f"{example!s:.60}. Mend those, or take them for missing with {choices}. "
            f"To order it as text, give {self._keep_with('binary')}."
        )

    def _keep_with(self, function: str) -> str:
        """Write the whole --keep option, with this term inside a function."""
        terms = [term.strip() for term in split_terms(self.keep)]
        terms[self.number] = f"{function}({self.term.sql}){self.term.suffix}"
        return f"--keep {as_argument(', '.join(terms))}"
