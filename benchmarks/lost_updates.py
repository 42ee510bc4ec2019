"""In how many of ten default runs do the contended cases catch onnxruntime's threaded `add`?"""

from dataclasses import replace

from opconform.conformance.generate.plan import EFFORTS, Plan
from opconform.conformance.operators import SUBJECTS
from opconform.conformance.run.link import Link
from opconform.conformance.run.trial import Trial
from opconform.conformance.test_sizes import hot_spots, test_loses_no_update
from opconform.executors.runner import open_runner

SEEDS = range(10)


def wrong_answers(seed: int) -> int:
    """Over the part of a default run that adds in float32 and int32, with nothing shrunk."""
    plan = Plan(SUBJECTS["ScatterND"], EFFORTS["default"], ("float32", "int32"))
    trials = (
        Trial(case, pins, repeats=plan.effort.repeats)
        for job in hot_spots(plan)
        if job.name.endswith("-add")
        for case, pins in replace(job, seed=f"{seed} {test_loses_no_update.__name__}").draw()
    )
    with open_runner("onnxruntime", {}) as runner:
        answers = Link(runner, 20).stream(trials)
        return sum(answer.worst.symptom == ("failed", "wrong-values") for answer in answers)


if __name__ == "__main__":
    counts = [wrong_answers(seed) for seed in SEEDS]
    print(f"caught in {sum(map(bool, counts))} of {len(counts)} runs; wrong answers: {counts}")
