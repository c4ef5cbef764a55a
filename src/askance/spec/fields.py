"""The kinds of value that settings take, each with its check."""

from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from askance.basics.durations import parse_duration, parse_window
from askance.basics.errors import AskanceError
from askance.basics.zones import zone_named
from askance.expressions.syntax import parse


class Part(BaseModel):
    """A part is one table of the spec."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def checked_by(check: Any) -> AfterValidator:
    def validate(text: str) -> str:
        check(text)
        return text

    return AfterValidator(validate)


def _codec(name: str) -> None:
    try:
        b"a".decode(name, "ignore")
    except LookupError:
        raise AskanceError(f"'{name}' is not an encoding. Use a name such as cp1251 or shift_jis.") from None


def _spelled(value: Any) -> Any:
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}".rstrip("0").rstrip(".") + "s"
    if isinstance(value, date):
        return value.isoformat()
    return str(value) if isinstance(value, bool | int | float) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _all_spelled(values: Any) -> Any:
    """A list of millions is text already, and is spared a call for each value."""
    values = _listed(values)
    if not isinstance(values, Iterable) or isinstance(values, Mapping):
        return values
    values = list(values)
    return values if set(map(type, values)) == {str} else list(map(_spelled, values))


def _split(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


Value = Annotated[str, BeforeValidator(_spelled)]
Names = Annotated[list[str], BeforeValidator(_listed)]
Values = Annotated[list[str], BeforeValidator(_all_spelled)]
CommaList = Annotated[list[str], BeforeValidator(_split)]
Key = Annotated[str, BeforeValidator(lambda key: "+".join(key) if isinstance(key, list | tuple) else key)]
Duration = Annotated[Value, checked_by(parse_duration)]
Window = Annotated[Value, checked_by(parse_window)]
Formula = Annotated[str, checked_by(parse)]
Sentinels = Annotated[dict[str, list[Value]], BeforeValidator(lambda own: {"*": own} if isinstance(own, list) else own)]
Zone = Annotated[str, checked_by(zone_named)]
Codec = Annotated[str, checked_by(_codec)]
Lists = dict[str, Values]
Keys = Annotated[list[Key], BeforeValidator(_listed)]
Windows = Annotated[list[Window], BeforeValidator(_listed)]
