import pytest
from helpers import QUICK, plain_log

import askance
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
        ("Model-2024-01-01-1200 and v2_1704067200123.DAT", "Model-2024-01-01-1200 and v2_1704067200123.DAT"),
        (f"a/{CARD}, {CARD}.csv, /u/ann@x.org", "a/***1111, ***1111.csv, /***@x.org"),
        (f"4111-1111-2011-1111 or 2024 {CARD}", "***1111 or 2024 ***1111"),
        ("'202401011200' '1704067200123' '1704067200123456'", "'202401011200' '1704067200123' '1704067200123456'"),
        (
            "'112-4817263-9918274' '100000482913' '4000000482913'",
            "'112-4817263-9918274' '100000482913' '4000000482913'",
        ),
        ("'4111  1111  1111  1111' '4111 - 1111 - 1111 - 1111'", "'***1111' '***1111'"),
        (
            "'4111\u00a01111\u20131111.1111' '3782 822463 10005' '41 11 11 11 11 11 11 11'",
            "'***1111' '***0005' '***1111'",
        ),
        ("'4222222222222' '6304000000000000018' '41111111111111111226'", "'***2222' '***0018' '***1226'"),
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


@pytest.mark.parametrize("name", [CARD, "annsmith@example.com"])
def test_a_sensitive_column_name_is_masked_in_reasons_results_and_pages(name, tmp_path):
    """A file without a header has its first row for names."""
    log = plain_log().rename({"signal": name})
    model = askance.train(log, label="fraud", keys="card", amount=name, block={name: [log[name][0]]}, **QUICK)
    model.save(tmp_path / "model")
    texts = [model.score(log, explain=True).write_csv(), model.summary(), str(model.metrics["inputs"])]
    texts += [str(askance.profile(log).data), (tmp_path / "model/report.html").read_text(encoding="utf-8")]
    assert "on the block list" in texts[0]
    assert [text[:30] for text in texts if name.partition("@")[0][:12] in text] == []
