"""The part of the spec that describes the data: what each column means, and how it is written."""

from typing import Any, Literal

from pydantic import Field

from askance.spec.fields import (
    Codec,
    CommaList,
    Duration,
    Formula,
    Keys,
    Names,
    Part,
    Sentinels,
    Value,
    Values,
    Windows,
    Zone,
)

ColumnType = Literal["number", "category", "key", "address", "time"]
TimePart = Literal["year", "month", "hour", "minute", "second", "zone"]
TimeUnit = Literal["epoch", "s", "ms", "us", "ns", "minutes", "hours", "days", "excel", "digits", "ticks"]


class Trips(Part):
    """Each reading is a column or an expression."""

    latitude: str | None = None
    longitude: str | None = None
    speed: str | None = None
    heading: str | None = None
    height: str | None = None
    phone: str | None = None
    speed_unit: Literal["m/s", "km/h", "mph", "knots"] | None = None
    speed_limit: float = Field(120, gt=0)  # km/h
    gap: Duration = "10m"

    def readings(self) -> dict[str, str]:
        roles = ("latitude", "longitude", "speed", "heading", "height", "phone")
        return {role: getattr(self, role) for role in roles if getattr(self, role)}


class EventTable(Part):
    """This is a further table of the entities' events. A role that is None is inferred."""

    time: str | None = None
    id: str | None = None


class Roles(Part):
    """A role that is None is inferred from the data, and one that is empty is switched off."""

    recipe: str | None = Field(None, description="The case study whose settings these began as.")
    insisted: Names = Field([], exclude=True)  # The columns that the user named, beside those of the recipe.
    label: str | None = Field(None, description="The column that says which events were fraud. Blank means unknown.")
    positive: Value | list[Value] | None = Field(None, description="The label's value for fraud, or several.")
    negative: Values = Field([], description="The label's values for good rows.")
    unknown: Values = Field([], description="The label's values for rows whose outcome is not known.")
    unlisted: Literal["good", "unknown"] | None = Field(None, description="What rows are that no label file lists.")
    target: Literal["fraud", "loss"] | None = Field(None, description="Whether the label is yes or no, or an amount.")
    exposure: str | None = Field(None, description="The column that losses are per unit of, such as years insured.")
    weight: str | None = Field(None, description="The column that says how much each row counts in training.")
    entity: str | None = Field(None, description="Score each value of this column once, from all its events.")
    as_of: str | None = Field(None, description="The column with the last time that each entity's profile may see.")
    context: Names | None = Field(None, description="Columns in which entities' events meet, such as an auction.")
    tables: dict[str, EventTable] = Field({}, description="The `time` and `id` of each further table of events.")
    attributes: Names = Field([], description="The columns that come from the list of entities. Set by training.")
    id: str | None = Field(None, description="The column that names each event. Never a feature.")
    time: str | None = Field(None, description="The column that says when each event happened.")
    clock: str | None = Field(None, description="The column with the time of day, where `time` has only the date.")
    time_parts: dict[TimePart, str] = Field({}, description="Further columns of the time: its year, month or zone.")
    currencies: Names = Field([], description="The currencies whose amounts the model knows. Set by training.")
    currency: str | None = Field(None, description="The column that says which currency each amount is in.")
    amount: str | None = Field(None, description="The money at stake.")
    keys: Keys | None = Field(None, description='Who has a history, such as "card" or "card+shop", or links entities.')
    parties: CommaList | None = Field(
        None, description="The sender and the receiver, where both are of one population."
    )
    drop: Names = Field([], description="Columns that are not features, such as those filled in after the decision.")
    keep: Names = Field([], description="Columns to use even though a check would leave them out.")
    join: Names = Field([], description="Files to left-join, on the columns whose values match.")
    join_on: Names = Field([], description='For each joined file, the columns to match, such as "card_id=id".')
    joined: dict[str, Names] = Field({}, description="The columns that each match brought. Set by training.")
    labels: str | list[str] | None = Field(None, description="Files of labels, or of frauds only, keyed by the id.")
    label_id: str | None = Field(None, description="The column of a label file that names the event or the entity.")
    label_delay: Duration | None = Field(None, description='How long a label takes to arrive, such as "7d".')
    label_time: str | None = Field(None, description="The column that says when each label became known.")
    labels_as_of: Value | None = Field(None, description="When the labels were exported.")
    unobserved: Formula | None = Field(None, description="An expression for rows whose outcome cannot be known.")
    timezone: Zone = Field("UTC", description="The zone of clock features, and of times written without an offset.")
    time_unit: TimeUnit | None = Field(None, description="What a numeric time counts.")
    day_first: bool | None = Field(None, description="Whether 01/02/2024 is the first of February.")
    year_first: bool | None = Field(None, description="Whether 24/01/15 is in 2024.")
    time_format: str | None = Field(None, description='The layout of unusual times, such as "%d%m%Y %H%M".')
    month_names: CommaList | None = Field(None, min_length=12, max_length=12, description="The months, if not English.")
    columns: CommaList = Field([], description="The names of the columns, for a file without a header.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark, where 1,234 or 1.234 is unclear.")
    sheet: Value | None = Field(None, description="The sheet to read, of a workbook that has several.")
    encoding: Codec | None = Field(None, description="The text encoding, if not UTF-8, UTF-16, Windows-1252 or GBK.")
    trust_input: bool = Field(False, description="Go on where the data looks misread, with a warning.")
    windows: Windows | None = Field(None, description='The history windows to try, such as ["1h", "7d", "all"].')
    noun: str | None = Field(None, description='What reasons call one event, such as "payment".')
    trips: Trips | None = Field(None, description="The readings of an entity's trips. An empty table means none.")
    missing: Sentinels = Field({}, description='Values that mean missing, by column; "*" is every column.')
    signs: dict[str, str] = Field({}, description="The currency sign that a column had, which later files must match.")
    derived: dict[str, Formula] = Field({}, description="New columns, each an expression over others.")
    types: dict[str, ColumnType] = Field({}, description="Each column's type: number, category, key, address or time.")


def split_key(key: str, columns: Any) -> tuple[str, ...]:
    return (key,) if key in columns else tuple(part.strip() for part in key.split("+"))
