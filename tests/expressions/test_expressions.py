import numpy as np
import polars as pl
import pytest

from askance import AskanceError
from askance.basics.columns import Text
from askance.basics.durations import HOUR
from askance.basics.text import read_text
from askance.expressions.table import Table

NEW_YEAR = 1_704_067_200 * 10**9  # A Monday.


def evaluate(expression, **derived):
    columns = {
        "x": np.array([1.5, -2, np.nan]),
        "Card Type": read_text(pl.Series(["visa", "mc", None])),
        "email": read_text(pl.Series(["a@b.example", "junk", None])),
        "at": NEW_YEAR + np.array([0, 5, 30]) * HOUR,
        "since": np.full(3, NEW_YEAR),
    }
    result = Table(columns, 3, derived, "America/New_York")[expression]
    return (result.to_series() if isinstance(result, Text) else pl.Series(result, nan_to_null=True)).to_list()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("-x * 2 + 1", [-2, 5, None]),
        ("1 / (x + 2)", [1 / 3.5, None, None]),
        ("9 ** 9 ** 9 ** 9", [None] * 3),
        ("0 < x <= 2", [1, 0, 0]),
        ("x != 1.5", [0, 1, 0]),
        ("not x > 0 or `Card Type` == 'VISA'", [1, 1, 1]),
        ("`Card Type` not in ['mc', 'amex']", [1, 0, 0]),
        ("'high' if x > 0 else 'low'", ["high", "low", "low"]),
        ("coalesce(cents(x), -1)", [50, 0, -1]),
        ("missing(x) + missing(email)", [0, 0, 2]),
        ("email_domain(email)", ["b.example", None, None]),
        ("hour(at)", [19, 0, 1]),
        ("weekday(at)", [6, 0, 1]),
        ("(at - since) / 3600", [0, 5, 30]),
    ],
)
def test_values(expression, expected):
    assert evaluate(expression) == expected


@pytest.mark.parametrize(
    "expression",
    [
        "__import__('os')",
        "x.real",
        "x[0]",
        "lambda: 1",
        "[y for y in x]",
        "f'{x}'",
        "(y := 1)",
        "x +",
        "x+" * 999 + "x",
        "email * 2",
        "abs()",
        "y",
    ],
)
def test_anything_else_is_refused(expression):
    with pytest.raises(AskanceError):
        evaluate(expression)


def test_derived_columns_build_on_each_other_but_not_on_themselves():
    assert evaluate("b", a="x * 2", b="a + 1") == [4, -3, None]
    with pytest.raises(AskanceError, match="depends on itself"):
        evaluate("b", a="b", b="a + 1")
