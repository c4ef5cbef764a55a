"""From the spec to a learner, and from stored files back to a fitted one."""

from collections.abc import Mapping

from askance.learners.hurdle import FittedHurdle, Hurdle
from askance.learners.protocol import Fitted, Learner
from askance.learners.trees import Trees
from askance.spec.spec import Spec


def learner_for(spec: Spec) -> Learner:
    from askance.learners.boosting import Boosting  # Only training needs LightGBM.

    return Hurdle(Boosting(spec.seed), Boosting(spec.seed)) if spec.hurdle else Boosting(spec.seed)


def restore_learner(spec: Spec, files: Mapping[str, bytes]) -> Fitted:
    def part(prefix: str) -> Fitted:
        return Trees.from_files(
            {name.removeprefix(prefix): data for name, data in files.items() if name.startswith(prefix)}
        )

    return FittedHurdle(part("chance_"), part("size_")) if spec.hurdle else part("")
