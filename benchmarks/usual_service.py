"""The usual way to serve a model, without any history: FastAPI, a one-row pandas frame and LightGBM."""

import re
import sys

import lightgbm
import pandas as pd
import uvicorn
from fastapi import FastAPI

import askance


def one_booster(model: askance.Model) -> lightgbm.Booster:
    """All the blend's trees in one LightGBM model, so that it takes one call and not three."""
    texts = model.learner.texts
    trees = [tree for text in texts for tree in re.split(r"Tree=\d+\n", text.partition("end of trees")[0])[1:]]
    head = re.sub(r"tree_sizes=.*\n", "", texts[0].partition("Tree=0")[0])
    body = "".join(f"Tree={number}\n{tree}" for number, tree in enumerate(trees))
    return lightgbm.Booster(model_str=f"{head}{body}end of trees{texts[0].partition('end of trees')[2]}")


def main() -> None:
    app, booster = FastAPI(), one_booster(askance.load(sys.argv[1]))

    @app.post("/v1/score")
    async def score(features: dict[str, float]) -> dict[str, float]:  # Quicker than a plain def, which needs a thread.
        return {"score": float(booster.predict(pd.DataFrame([features]), num_threads=1)[0])}

    uvicorn.run(app, port=int(sys.argv[2]), log_level="warning")


if __name__ == "__main__":
    main()
