"""The options of `trim`."""

from pydantic import Field, ValidationInfo, field_validator, model_validator

from neardup.settings.base import Names
from neardup.settings.comparison import Comparison, Punctuation
from neardup.settings.rows import Guard, Job, Keeping, KeptLayout, ReadingReference, Referring, Rows
from neardup.settings.running import Showing

MIN_TOKENS, MIN_TOKENS_IN_A_LINE = 50, 5


class TrimComparison(Comparison, Keeping, Referring, Rows):
    """`trim`'s options as the stages that it shares with `match` read them."""

    @property
    def joins_chats(self) -> bool:
        return True


class TrimOptions(Showing, Guard, Keeping, Referring, Rows):
    """The options of `neardup.trim`."""

    column: Names = Field(("text",), min_length=1)
    """The text to trim. A nested path such as doc.text works."""
    within: Names = ()
    """Compare only rows that agree on this column."""
    keep: str | None = None
    """A SQL ordering, such as "created_at": the first copy in this order stays. Ties go to the smallest id."""
    lines: bool = False
    """Cut whole lines whose tokens an earlier line has."""
    sentences: bool = False
    """Shrink each cut to whole sentences or lines."""
    min_tokens: int = Field(None, ge=1, le=100_000, validate_default=True)  # type: ignore[assignment]
    """The shortest passage that is cut: 50 tokens by default. With --lines, the least that a line must have: 5."""
    punctuation: Punctuation = "numbers"
    """Which punctuation is a token: none, signs beside numbers, or all, for source code."""
    drop_over: float | None = Field(None, ge=0, le=1)
    """Drop a row if more than this share of its tokens are repeats. 0 drops every row with a repeated passage."""
    min_remaining: int | None = Field(None, ge=0, le=1_000_000_000)
    """Drop a trimmed row that has fewer tokens left."""
    max_drop_fraction: float | None = Field(None, ge=0, le=1)
    """Stop, publishing nothing, if a larger share of the tokens would be cut or dropped."""
    scratch: str | None = None
    """A folder for intermediate files that every executor can reach. Commands default to one inside OUTPUT."""

    @field_validator("min_tokens", mode="before")
    @classmethod
    def _fill_min_tokens(cls, given: object, validated: ValidationInfo) -> object:
        default = MIN_TOKENS_IN_A_LINE if validated.data.get("lines") else MIN_TOKENS
        return default if given is None else given

    @model_validator(mode="after")
    def _check_trim(self) -> "TrimOptions":
        if len(self.column) > 1:
            raise ValueError("trim takes one --column. Run it once for each.")
        if len(self.reference_column) > 1:
            raise ValueError(
                "trim takes one --reference-column. Join several with "
                "--reference-select \"concat_ws(' ', question, answer) AS text\"."
            )
        return self

    def compared(self) -> TrimComparison:
        return TrimComparison.of(**self.model_dump(include=set(TrimComparison.model_fields)))


class TrimJob(Job, KeptLayout, ReadingReference, TrimOptions):
    against: str | None = Field(None, min_length=1)
    """A reference dataset. Cut only what stands in it, every copy."""

    @model_validator(mode="after")
    def _check_against(self) -> "TrimJob":
        if not self.against:
            self.refuse_reference_options()
        return self
