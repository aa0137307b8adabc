"""Print R² on SICK's relatedness with the scores multiplied by 0.001 to 1,000.

python -m benchmarks.race.scales
"""

import statistics

from benchmarks.race import peers
from benchmarks.race.track import Batched
from benchmarks.race.workloads.encoders import sick
from benchmarks.setup_process import prepare
from newtoncg.training.loop import take_steps

SCALES, SEEDS, BATCH, STEPS = (0.001, 1, 1000), range(3), 32, range(500)


def r_squared(scale: float, seed: int) -> float:
    task = Batched(sick(seed, scale), BATCH, "cpu")
    optimizer = peers.build(task.model, "newton-cg", None)
    for _ in take_steps(task, optimizer, STEPS, seed=seed, decay_over=STEPS):
        pass
    return task.validate()["r2"]


if __name__ == "__main__":
    prepare(threads=1)
    for scale in SCALES:
        found = [r_squared(scale, seed) for seed in SEEDS]
        print(f"× {scale:g}: mean {statistics.mean(found):.3f} of", *(f"{r:.3f}" for r in found))
