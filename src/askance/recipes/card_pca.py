"""Simulated card payments, in the schema of the ULB data. No evidence of accuracy."""

import numpy as np
import polars as pl

_FRAUD_RATE = 492 / 284_807
_FEWEST_FRAUDS = 40


def simulate_card_pca(rows: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return two days of payments, with the last tenth apart and unlabelled. Most frauds lie out in one direction."""
    random = np.random.default_rng(seed)
    is_fraud = random.permutation(rows) < max(_FRAUD_RATE * rows, _FEWEST_FRAUDS)
    direction = random.normal(0, 1, 28) * (np.arange(28) < 18)
    distance = is_fraud * random.gamma(2, 0.7, rows)
    components = (random.standard_t(6, (rows, 28)) + distance[:, None] * direction) * np.geomspace(1.6, 0.3, 28)
    seconds = np.sort(random.integers(0, 172_792, rows)) * 1.0
    amounts = random.lognormal(3.1 - 0.5 * is_fraud, 1.5 + 0.5 * is_fraud).round(2)
    columns = {f"V{number}": column.round(6) for number, column in enumerate(components.T, 1)}
    frame = pl.DataFrame({"Time": seconds, **columns, "Amount": amounts, "Class": is_fraud.astype(int)})
    return frame[: rows - rows // 10], frame[rows - rows // 10 :].drop("Class")
