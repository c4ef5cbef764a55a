"""The logistic solvers beside scikit-learn, and the click network beside PyTorch, on simulated data.

usage: python benchmarks/learners.py [logistic] [network]
PyTorch is not among the project's dependencies: `pip install torch` first.
"""

import sys
import time
from itertools import islice

import numpy as np
from timing import best_of, report

from askance.learners.choice import learner_for
from askance.learners.logistic import Logistic
from askance.learners.protocol import Examples
from askance.recipes.catalogue import recipe_spec
from askance.recipes.clicks import FIELDS, simulate_clicks


def logistic(rows: int = 590_540, columns: int = 218) -> None:
    """218 inputs and the intercept. They are correlated in blocks, and 5% of rows are frauds."""
    from sklearn.linear_model import LogisticRegression

    random = np.random.default_rng(0)
    common = random.standard_normal((rows, 20), np.float32)
    matrix = 0.5 * random.standard_normal((rows, columns), np.float32) + common[:, np.arange(columns) % 20]
    matrix = (matrix - matrix.mean(axis=0)) / matrix.std(axis=0)
    outcomes = 1.0 * (random.random(rows) < 1 / (1 + np.exp(4.3 - matrix @ random.normal(0, 0.1, columns))))
    examples, margins = Examples(np.asfortranarray(matrix), outcomes, np.ones(rows), []), {}

    def ours(name: str, learner: Logistic):
        return lambda: margins.update({name: learner.fit(examples).raw})

    def theirs(solver: str):
        learner = LogisticRegression(solver=solver, max_iter=1000)
        return lambda: margins.update({solver: learner.fit(matrix, outcomes).decision_function})

    contenders = {"askance": ours("askance", Logistic(C=1, scaler="standard"))}
    contenders |= {solver: theirs(solver) for solver in ("lbfgs", "newton-cholesky", "newton-cg")}
    contenders["7,000 steps of descent"] = ours("descent", learner_for(recipe_spec("cards").contenders[1], 0))
    report(f"Logistic, {outcomes.mean():.1%} positive", best_of(2, contenders))
    for name, margin in margins.items():
        raw = margin(matrix).astype(float)
        print(f"log loss of {name}: {np.mean(np.logaddexp(0, raw) - outcomes * raw):.6f}")


def network(rows: int = 500_000) -> None:
    """Two epochs, compiling included. Then the original's batch of 1, on fewer rows."""
    clicks = simulate_clicks(rows * 5 // 4, 0)[0]
    codes = np.column_stack([clicks[name].rank("dense").fill_null(0) for name in FIELDS]).astype(np.int64)
    numbers = np.random.default_rng(0).standard_normal((rows, 3), np.float32)
    examples = Examples(
        np.hstack([codes, numbers], dtype=np.float32), clicks["label"].to_numpy() * 1.0, np.ones(rows), [*range(14)]
    )
    learner, margins = learner_for(recipe_spec("clicks").contenders[1], 0), {}
    contenders = {
        "askance": lambda: margins.update(askance=learner.fit(examples).raw(examples.matrix[:20_000])),
        "PyTorch": lambda: margins.update(PyTorch=in_pytorch(codes, numbers, examples.outcomes, learner.batch)),
    }
    report(f"Network, batch {learner.batch}", best_of(1, contenders))
    for name, raw in margins.items():
        print(f"accuracy of {name} on its own rows: {((raw > 0) == examples.outcomes[:20_000]).mean():.3f}")

    passes = learner.but(batch=1).passes(examples.take(np.arange(20_000)))
    ends = [time.perf_counter() for _ in islice(passes, 2)]
    print(f"Batch 1: {(ends[1] - ends[0]) / 20:.2f} ms a step, so about {(ends[1] - ends[0]) * rows / 10_000:.0f} s")


def in_pytorch(codes: np.ndarray, numbers: np.ndarray, outcomes: np.ndarray, batch: int) -> np.ndarray:
    """The same network as one would write it for speed: one table, one LSTM call for all fields, and fused Adam."""
    import torch
    from torch import nn

    class Clicks(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.embedding = nn.Embedding(int((codes.max(axis=0) + 1).sum()), 128)
            self.lstm, self.field = nn.LSTMCell(128, 128), nn.Sequential(nn.Linear(128, 64), nn.LeakyReLU())
            self.numbers = nn.ModuleList(
                nn.Sequential(nn.Linear(1, 3), nn.LeakyReLU(), nn.Linear(3, 1)) for _ in range(3)
            )
            self.head = nn.Sequential(nn.Linear(899, 42), nn.LeakyReLU(), nn.Dropout(0.2), nn.Linear(42, 1))

        def forward(self, codes: torch.Tensor, numbers: torch.Tensor) -> torch.Tensor:
            fields = self.field(self.lstm(self.embedding(codes.reshape(-1)))[0]).reshape(len(codes), -1)
            scaled = [layer(numbers[:, [place]]) for place, layer in enumerate(self.numbers)]
            return self.head(torch.cat([fields, *scaled], 1))[:, 0]

    starts, model = np.r_[0, np.cumsum(codes.max(axis=0) + 1)[:-1]], Clicks()
    *inputs, targets = map(torch.from_numpy, (codes + starts, numbers, outcomes.astype(np.float32)))
    optimiser = torch.optim.Adam(model.parameters(), 0.0007, fused=True)
    for _ in range(2):
        for rows in torch.randperm(len(targets)).split(batch):
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(model(*(x[rows] for x in inputs)), targets[rows]).backward()
            optimiser.step()
    return model.eval()(*(x[:20_000] for x in inputs)).detach().numpy()


if __name__ == "__main__":
    for name in sys.argv[1:] or ["logistic", "network"]:
        {"logistic": logistic, "network": network}[name]()
