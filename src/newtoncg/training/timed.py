"""Minibatch training that ends on time."""

from torch.optim import Optimizer

from newtoncg.training.interrupts import OutOfTime, seconds_left
from newtoncg.training.loop import Epoch, Task, steps_an_epoch, take_steps
from newtoncg.training.optimizers import schedule
from newtoncg.training.progress import activity

FEWEST_STEPS = 100  # A run that is cut shorter than this learns too little.
_TIMED_STEPS = 6


def train_in_time(task: Task, optimizer: Optimizer, epochs: int, seed: int) -> list[Epoch]:
    """Skip ahead in the rate's schedule whenever the clock is ahead, and validate at the end."""
    whole, allowed, record = epochs * steps_an_epoch(task), max(seconds_left(), 1e-3), Epoch()
    schedule(optimizer, 0, whole)
    with activity("", whole) as show:
        for step in take_steps(task, optimizer, range(whole), seed=seed, decay_over=None):
            record.add(step)
            used, fewest = 1 - seconds_left() / allowed, min(FEWEST_STEPS, whole / 2)
            if record.steps <= _TIMED_STEPS < used * fewest:
                raise OutOfTime(f"fewer than {fewest:.0f} steps would fit")
            if (position := max(record.steps, int(used * whole))) >= whole:
                break
            show(f"{position / whole:.0%}, loss {record.train_loss:.4f}", position)
            schedule(optimizer, position, whole)
    record.validation = task.validate()
    return [record]
