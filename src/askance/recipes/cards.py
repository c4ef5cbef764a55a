"""Simulated online payments, in the schema of the IEEE-CIS contest. No evidence of accuracy."""

import numpy as np
import polars as pl

from askance.recipes.payments import DAYS, START, simulate_payments

_DAY = 86_400
_TEST_SHARE = 0.2
_GAP_DAYS = 30
# The V columns come in blocks that are blank together: each block's last number, and its share of blanks.
_V_BLOCKS = {11: 0.47, 34: 0.13, 52: 0.29, 74: 0.13, 94: 0.15, 137: 0, 166: 0.86, 278: 0.76, 321: 0, 339: 0.86}
_DOMAINS = ["gmail.com", "yahoo.com", "hotmail.com", "anonymous.com", "aol.com", "outlook.com"]
_IDENTITY_WORDS = {
    **dict.fromkeys((12, 15, 16, 27, 28, 29), ("Found", "NotFound", "New")),
    **dict.fromkeys((35, 36, 37, 38), ("T", "F")),
    23: ("IP_PROXY:TRANSPARENT", "IP_PROXY:ANONYMOUS"),
    30: ("Windows 10", "iOS 11.2.1", "Android 7.0"),
    31: ("chrome 63.0", "mobile safari 11.0", "firefox 57.0"),
    33: ("1920x1080", "1366x768", "2208x1242"),
    34: ("match_status:2", "match_status:1"),
}


def simulate_cards(rows: int, seed: int) -> tuple[pl.DataFrame, ...]:
    """Return transactions and identities to train on, then both for a later period, unlabelled and with `id-01`."""
    payments, chargebacks = simulate_payments(rows, seed)
    random = np.random.default_rng(seed + 1)
    fraud = payments["payment_id"].is_in(chargebacks["payment_id"].implode()).to_numpy()
    card = payments["card"].str.slice(1).cast(pl.Int64).to_numpy()
    second = payments["paid_at"].dt.epoch("s").to_numpy() - START + _DAY
    is_test = second > (1 - _TEST_SHARE) * DAYS * _DAY
    second = second + is_test * _GAP_DAYS * _DAY

    def of_card(choices: int) -> np.ndarray:
        return random.integers(0, choices, card.max() + 1)[card]

    def word(words: list[str] | tuple[str, ...], places: np.ndarray | None = None) -> pl.Series:
        return pl.Series(words).gather(random.integers(0, len(words), rows) if places is None else places)

    def blank(values: np.ndarray | pl.Series, is_blank: np.ndarray) -> pl.Series:
        return pl.Series(values).set(pl.Series(is_blank), None)

    def sometimes(share: float) -> np.ndarray:
        return random.random(rows) < share

    def counts(lift: float) -> np.ndarray:
        return random.poisson(1 + lift * fraud).astype(np.float32)

    columns = {
        "TransactionID": 2_987_000 + np.arange(rows),
        "isFraud": fraud.astype(np.int8),
        "TransactionDT": second,
        "TransactionAmt": payments["amount"],
        "ProductCD": word(list("WCRHS"), payments["category"].rank("dense").to_numpy() % 5),
        "card1": 1000 + of_card(card.max() // 3 + 1),  # Several holders share one value.
        "card2": 100.0 + of_card(500),
        "card3": 150.0 + 35 * (of_card(9) == 0),
        "card4": word(["visa", "mastercard", "american express", "discover"], of_card(4)),
        "card5": 100.0 + of_card(130),
        "card6": word(["debit", "credit"], of_card(2)),
        "addr1": blank(100.0 + of_card(300), of_card(9) == 0),
        "addr2": 80.0 + payments["country"].rank("dense").to_numpy(),
        "dist1": blank(random.exponential(30 + 40 * fraud).round(), sometimes(0.6)),
        "dist2": blank(random.exponential(200, rows).round(), sometimes(0.93)),
        "P_emaildomain": blank(word(_DOMAINS, of_card(len(_DOMAINS))), sometimes(0.16)),
        "R_emaildomain": blank(word(_DOMAINS), sometimes(0.77)),
        **{f"C{number}": counts(0.6 / number) for number in range(1, 15)},
        "D1": 1.0 * (second // _DAY + of_card(400)),
        **{f"D{n}": blank(random.exponential(90, rows).round(), sometimes(0.2 + n / 21)) for n in range(2, 16)},
        **{f"M{n}": blank(word(["M0", "M1", "M2"] if n == 4 else ["T", "F"]), sometimes(0.5)) for n in range(1, 10)},
    }
    for first, (last, share) in zip([0, *_V_BLOCKS], _V_BLOCKS.items(), strict=False):
        is_blank = sometimes(share)
        columns |= {f"V{n}": blank(counts(0.4 * (n % 40 == 0)), is_blank) for n in range(first + 1, last + 1)}

    identity = {"TransactionID": columns["TransactionID"]}
    for n in range(1, 39):
        values = word(_IDENTITY_WORDS[n]) if n in _IDENTITY_WORDS else random.normal(0, 20, rows).round()
        identity[f"id_{n:02}"] = blank(values, sometimes(n % 5 / 5))
    identity |= {"DeviceType": word(["desktop", "mobile"]), "DeviceInfo": payments["device"]}
    is_known = sometimes(0.24)
    transactions, identities = pl.DataFrame(columns), pl.DataFrame(identity)
    train = transactions.filter(~is_test), identities.filter(is_known & ~is_test)
    test_identities = identities.filter(is_known & is_test).rename(lambda name: name.replace("id_", "id-"))
    return *train, transactions.filter(is_test).drop("isFraud"), test_identities
