"""Print the validation loss of a stock GPT-2 of width 768, under NewtonCG and under AdamW.

python -m benchmarks.wide
"""

from benchmarks.race import peers
from benchmarks.race.track import Batched
from benchmarks.race.workloads.language_models import imdb_gpt2
from benchmarks.setup_process import prepare
from newtoncg.training.loop import take_steps

STEPS, BATCH, RATES = range(160), 8, (3e-4, 6e-4, 1e-3)


def final_loss(name: str, lr: float | None = None, **options) -> float:
    workload = imdb_gpt2(0, width=768, layers=1, heads=12, held_tokens=16_384)
    task = Batched(workload, BATCH, "cpu")
    optimizer = peers.build(task.model, name, lr, **options)
    for _ in take_steps(task, optimizer, STEPS, seed=0, decay_over=STEPS, clip=1.0):
        pass
    return task.validate()["loss"]


if __name__ == "__main__":
    prepare(threads=1)
    print(f"NewtonCG: {final_loss('no-solve'):.3f}", flush=True)
    for rate in RATES:
        print(f"AdamW at {rate:g}: {final_loss('adamw', rate, betas=(0.9, 0.99)):.3f}", flush=True)
