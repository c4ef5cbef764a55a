"""Simulated ad clicks, in the schema of Baidu's click-fraud contest. No evidence of accuracy."""

import numpy as np
import polars as pl

# How many values each category has in the contest's file.
FIELDS = {"apptype": 89, "carrier": 5, "dev_height": 798, "dev_ppi": 92, "dev_width": 346, "lan": 22, "media_id": 284}
FIELDS |= {"ntt": 8, "os": 2, "osv": 155, "package": 1950, "version": 22, "location": 332, "cus_type": 58}
_START_MS = 1_559_491_200_000
_WEEK_MS = 7 * 86_400_000


def simulate_clicks(rows: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return a week of unordered clicks, with a fifth apart and unlabelled. Some apps, media and screens are farms."""
    random = np.random.default_rng(seed)
    codes = {}
    margin = np.zeros(rows)
    for name, size in FIELDS.items():
        popularity = 1 / np.arange(1, size + 1) ** 1.1
        codes[name] = random.choice(size, rows, p=popularity / popularity.sum())
        spread = 1.2 if name in ("apptype", "media_id", "package", "dev_height") else 0.2
        margin += random.normal(0, spread, size)[codes[name]]
    margin += 2 * ((codes["dev_ppi"] + codes["dev_width"]) % 5 == 0)
    label = random.random(rows) < 1 / (1 + np.exp(np.median(margin) - margin))
    columns: dict = {name: pl.Series(random.permutation(3 * size)[codes[name]]) for name, size in FIELDS.items()}
    columns |= {name: columns[name] * 1.0 for name in ("carrier", "dev_height", "dev_ppi", "dev_width", "ntt")}
    hashes = pl.Series(random.integers(0, 2**32, rows)).cast(pl.String)
    android_id = random.integers(1, max(rows // 2, 2), rows) * (random.random(rows) < 0.8)
    columns |= {
        "lan": ("zh-" + columns["lan"].cast(pl.String)).set(pl.Series(codes["lan"] == 1), None),
        "os": pl.Series(["android", "Android"]).gather(codes["os"]),
        "osv": pl.Series([f"{4 + code % 6}.{code // 6}.0" for code in range(FIELDS["osv"])]).gather(codes["osv"]),
        "label": label.astype(int),
        "sid": 1_350_000 + random.permutation(rows),
        "timestamp": _START_MS + random.uniform(0, _WEEK_MS, rows).round(3),
        "fea_hash": hashes.set(pl.Series(random.random(rows) < 0.001), "2409:8954:3a1:b5e::1"),
        "fea1_hash": random.integers(0, 2**32, 5000)[random.zipf(1.3, rows) % 5000],
    }
    frame = pl.DataFrame({"android_id": android_id, **columns})
    train, test = frame[: rows - rows // 5], frame[rows - rows // 5 :].drop("label")
    return train.with_row_index("Unnamed: 0"), test.with_row_index("Unnamed: 0")
