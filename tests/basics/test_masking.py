import pytest

from askance import AskanceError
from askance.basics.errors import Finding
from askance.basics.masking import masked_data

CARD = "4111111111111111"


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (f"The model's card '{CARD}' is new.", "The model's card '***1111' is new."),
        (f"Choose from: {CARD}, ann@example.com.", "Choose from: ***1111, a***@example.com."),
        (f"'see a/{CARD} and b/ann@x.org now'", "'see a/***1111 and b***@x.org now'"),
        (f"'o'brien' {CARD}/03 x'", "'o'brien' ***1111/03 x'"),
        (f"It holds https://x.org/{CARD}.", "It holds https://x.org/***1111."),
        ("'two\nlines\x1b[0m'", "'two lines [0m'"),
        ("log_20240101120000.csv, row 5", "log_20240101120000.csv, row 5"),
        ("/home/ann@corp/202401011200 is not a model.", "/home/ann@corp/202401011200 is not a model."),
        ("It ends at tick 9759243157894736.", "It ends at tick 9759243157894736."),
    ],
)
def test_every_way_out_masks_values_and_keeps_paths(message, expected):
    assert str(AskanceError(message)) == Finding("code", message).message == expected
    assert masked_data({"rows": [{"text": message, "count": 1}]}) == {"rows": [{"text": expected, "count": 1}]}
    assert str(AskanceError(expected)) == expected


@pytest.mark.parametrize("filler", ["x", "1", "' ", "a@"])
def test_a_huge_value_leaves_a_short_message_with_its_remedy(filler):
    message = str(AskanceError(f"'{filler * 1_000_000}' is wrong. Correct it."))
    assert len(message) < 2000
    assert message.endswith("is wrong. Correct it.")
