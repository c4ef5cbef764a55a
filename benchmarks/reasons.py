"""What reasons cost in batch scoring, and how often the first one is that of exact SHAP values.

usage: python benchmarks/reasons.py [MODEL DATA [JOIN]]
Without arguments it trains on simulated card payments.
"""

import sys
import time

import numpy as np

import askance
from askance.learners.protocol import Fitted
from askance.learners.trees.lightgbm_trees import Trees
from askance.learners.trees.random_forest import Votes


def first_reasons(model: askance.Model, data: object, options: dict) -> np.ndarray:
    return model.score(data, **options)["reasons"].drop_nulls().str.split("; ").list.first().to_numpy()


def main() -> None:
    if sys.argv[1:]:
        model, data, options = askance.load(sys.argv[1]), sys.argv[2], {"join": sys.argv[3:]}
    else:
        tables = askance.simulate("cards", 400_000)
        model, data, options = askance.train(tables["payments"], tables["chargebacks"]), tables["new_payments"], {}
    contenders = {
        "no row flagged": model.with_policy(decisions={"threshold": 1.0}),
        "reasons for flagged rows": model,
    }
    best = dict.fromkeys(contenders, np.inf)
    for _ in range(7):
        for name, own in contenders.items():
            start = time.perf_counter()
            own.score(data, **options)
            best[name] = min(best[name], time.perf_counter() - start)
    for name, seconds in best.items():
        print(f"{name:28} {seconds:6.3f} s  {seconds / best['no row flagged']:.2f}x")
    quick = first_reasons(model, data, options)
    Trees.attributions = Votes.attributions = Fitted.attributions  # The exact values.
    share = (quick == first_reasons(model, data, options)).mean()
    print(f"The first reason is the exact one for {share:.1%} of {len(quick):,} flagged rows.")


if __name__ == "__main__":
    main()
