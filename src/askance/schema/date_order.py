"""The order of day, month and year in dates such as 01/02/24, which only a whole column can settle."""

import polars as pl

from askance.basics.errors import AskanceError
from askance.basics.text import is_text

_DATE = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{1,4})"
_TIGHTER = 4  # Read in the wrong order, a month's days become thirty years.


def unsettled_dates(series: pl.Series) -> pl.Series:
    """Return the distinct dates, without their times, that do not start with a year of four digits."""
    dates = series.cast(pl.String).str.strip_chars() if is_text(series) else pl.Series(dtype=pl.String)
    dates = dates.filter(dates.str.contains(_DATE)).str.head(10).unique(maintain_order=True)
    return dates.str.extract(_DATE, 0).unique(maintain_order=True)


def settle_order(series: pl.Series, day_first: bool | None, year_first: bool | None) -> dict[str, bool | None]:
    """Return `day_first` and `year_first`, from the whole column or else as given. None means that no date needs it."""
    if (dates := unsettled_dates(series)).is_empty():
        return {"day_first": day_first, "year_first": year_first}
    hint = False if year_first is None and day_first is not None else year_first
    if _is_year_first(dates, hint):
        return {"day_first": day_first, "year_first": True}
    return {"day_first": _is_day_first(dates, day_first), "year_first": year_first and False}


def _is_year_first(dates: pl.Series, hint: bool | None) -> bool:
    """A reading wins if it fits more dates or, failing that, puts them much closer together."""
    short = dates.filter(~dates.str.contains(r"\d{3}$")).str.replace_all("[/.]", "-")
    if len(short) <= len(dates) / 2:
        return False

    def misfit(days: pl.Series) -> tuple[int, int]:
        numbers = days.to_physical().drop_nulls().sort()
        trimmed = numbers[len(numbers) // 20 : len(numbers) - len(numbers) // 20]  # A stray date must not decide.
        return days.null_count(), trimmed[-1] - trimmed[0] + 1 if len(trimmed) else 0

    first, *others = (short.str.to_date(order, strict=False) for order in ("%y-%m-%d", "%d-%m-%y", "%m-%d-%y"))
    last = min(others, key=misfit)
    (first_errors, first_span), (last_errors, last_span) = misfit(first), misfit(last)
    if first_errors != last_errors or short.str.contains(r"^\d-").any():
        return first_errors < last_errors
    if max(first_span, last_span) >= _TIGHTER * min(first_span, last_span) or first.equals(last):
        return first_span < last_span
    if hint is None:
        remedy = "Say which with --year-first, --day-first or --month-first."
        raise AskanceError(f"'{dates.name}' could have the year first or last ('{dates[0]}'). {remedy}")
    return hint


def _is_day_first(dates: pl.Series, hint: bool | None) -> bool | None:
    pairs = dates.str.extract_groups(_DATE).struct.unnest().cast(pl.Int32).to_numpy()[:, :2]
    first_is_day, second_is_day = (column.any() for column in ((pairs > 12) & (pairs <= 31)).T)
    if first_is_day != second_is_day:
        return bool(first_is_day)
    if hint is not None or (pairs[:, 0] == pairs[:, 1]).all():
        return hint
    cause = "mixes day-first and month-first dates" if first_is_day else "could have the day or the month first"
    raise AskanceError(f"'{dates.name}' {cause} ('{dates[0]}'). Say which with --day-first or --month-first.")
