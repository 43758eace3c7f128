"""What all options share: validation, and the wording of faults."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, PrivateAttr, ValidationError
from pydantic.fields import FieldInfo

from neardup.errors import InputError

Names = Annotated[tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]
SomeOptions = TypeVar("SomeOptions", bound="Options")
HIDDEN = "***"
# They do not shape a result, and the way to Spark can hold a token.
_NEVER_RECORDED = {"master", "remote", "conf", "quiet", "overwrite", "scratch", "salt_file"}
# Recorded with the options, but worked out from the rows, and so no flag or keyword.
_NEVER_GIVEN = {"keep_readings"}


class Inference(NamedTuple):
    """A choice that a run made from its rows, where the user made none."""

    option: str
    value: str
    reason: str


def flag(name: str) -> str:
    return "--" + name.removesuffix("_").replace("_", "-")


def described(inferred: Iterable[Mapping[str, str]]) -> list[str]:
    """Word a sentence for each `Inference` that a summary lists."""
    return [
        f"In --keep, {each['reason']}."
        if each["option"] == "keep"
        else f"Chose {flag(each['option'])} {each['value']}, because {each['reason']}."
        for each in inferred
    ]


def hide(values: Iterable[str], text: str) -> str:
    """Replace these values in a text, but for those too short or too common to be a secret."""
    for value in sorted(values, key=len, reverse=True):
        if len(value) > 3 and value.lower() not in ("true", "false"):
            text = text.replace(value, HIDDEN)
    return text


class Options(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )
    _given: dict[str, Any] = PrivateAttr(default_factory=dict)
    _inferred: dict[str, Any] = PrivateAttr(default_factory=dict)
    _inferences: tuple[Inference, ...] = PrivateAttr(())

    @classmethod
    def of(cls: type[SomeOptions], **given: Any) -> SomeOptions:
        """Validate, and word any fault for the user. `None` leaves an option at its default."""
        return cls._validated(given)

    @classmethod
    def _validated(cls: type[SomeOptions], given: dict[str, Any]) -> SomeOptions:
        given = {name: value for name, value in given.items() if value is not None}
        try:
            options = cls(**given)
        except ValidationError as invalid:
            raise InputError(" ".join(map(cls._describe, invalid.errors()))) from None
        options._given = given
        return options

    @classmethod
    def offered(cls) -> dict[str, FieldInfo]:
        """List the fields that users may give."""
        return {name: field for name, field in cls.model_fields.items() if name not in _NEVER_GIVEN}

    @property
    def given(self) -> dict[str, Any]:
        """What `of` was given, without the defaults that follow from it."""
        return self._given

    def inferring(self: SomeOptions, *inferences: Inference, **inferred: Any) -> SomeOptions:
        """Return these options as they would be had `inferred` been given too, and record why."""
        inferred = self._inferred | inferred
        options = self._validated(self._given | inferred)
        options._given, options._inferred, options._inferences = self._given, inferred, (*self._inferences, *inferences)
        return options

    def summary(self) -> dict[str, Any]:
        """Return what a run's summary says of its options."""
        return {"settings": self.recorded(), "inferred": [inference._asdict() for inference in self._inferences]}

    def recorded(self) -> dict[str, Any]:
        """Return the options that shape a result, with secrets hidden."""
        return self.without_secrets(self.shaping())

    def shaping(self) -> dict[str, Any]:
        """Return the options that shape a result, secrets included."""
        return self.model_dump(mode="json", exclude=_NEVER_RECORDED)

    def without_secrets(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Replace secrets with `HIDDEN`. A class whose options can hold one does so in what `super()` returns."""
        return settings

    def unrecorded(self) -> dict[str, str]:
        """Collect each KEY=VALUE that was given and is not recorded, by its option and key."""
        recorded = self.recorded()
        settings = (
            f"{name} {setting}"
            for name, values in self
            if name == "conf" or name.endswith("read_option")
            for setting in values or ()
            if setting not in recorded.get(name, ())
        )
        return dict(setting.partition("=")[::2] for setting in settings)

    @classmethod
    def _describe(cls, fault: Any) -> str:
        if not fault["loc"]:
            return str(fault["ctx"]["error"])
        name = str(fault["loc"][0])
        if fault["type"] == "extra_forbidden":
            return f'there is no option "{name}". The options are {", ".join(cls.offered())}.'
        if fault["type"] == "missing":
            return f"{flag(name)} is required."
        return f"{flag(name)} is {fault['input']!r}: {fault['msg'].replace('Input', 'it', 1)}."
