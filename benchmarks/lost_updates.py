"""In how many of ten default runs do the contended cases catch onnxruntime's threaded `add`?"""

from opconform.conformance.jobs import jobs
from opconform.conformance.operators import SUBJECTS
from opconform.conformance.plan import EFFORTS, Plan
from opconform.conformance.probe import Probe
from opconform.conformance.sender import Sender
from opconform.executors.runner import open_runner

SEEDS = range(10)


def wrong_answers(seed: int) -> int:
    """Over the part of a default run that adds in float32 and int32, with nothing shrunk."""
    plan = Plan(SUBJECTS["ScatterND"], EFFORTS["default"], ("float32", "int32"))
    probes: list[Probe] = []
    for job in jobs(plan):
        if job.group == "contended" and job.name.endswith("-add"):
            job.each_probe(seed, lambda probe: probes.append(probe) is None)
    with open_runner("onnxruntime", {}) as runner:
        sender = Sender(runner, 20)
        attempts = (sender.run(probe)[0] for probe in probes for _ in range(probe.repeats))
        return sum(attempt.symptom == ("failed", "wrong-values") for attempt in attempts)


if __name__ == "__main__":
    counts = [wrong_answers(seed) for seed in SEEDS]
    print(f"caught in {sum(map(bool, counts))} of {len(counts)} runs; wrong answers: {counts}")
