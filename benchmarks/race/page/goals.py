"""The project's goals for speed, each with its measured figure and a verdict."""

import statistics
from collections.abc import Mapping

from benchmarks.pages import markdown
from benchmarks.race.page.leads import Lead, against, group_size, mean_of, members
from benchmarks.race.scores import Board
from benchmarks.race.workloads.catalogue import WORKLOADS

_UNKNOWN = ["", "not measured"]
_LARGE_STEPS = ("imdb-attention", "imdb-gpt2")  # The transformers with 4,096 tokens a step.


def goals(boards: list[Board]) -> str:
    def mean(group: str, rival: str) -> Lead | None:
        leads = [against(board, rival) for board in members(boards, group)]
        return mean_of(leads) if len(leads) == group_size(group) else None

    def each(figure, names=WORKLOADS) -> dict:
        found = {board.name: figure(board) for board in boards}
        return {name: found.get(name) for name in names}

    leads = each(lambda board: against(board, "adamw"))
    rows = {
        "Every seed of every workload reaches the target": _everywhere(each(_all_seeds)),
        "Language models: 2× sooner than AdamW": _lead(mean("Language models", "adamw"), 2),
        "All transformers: 1.5× sooner": _lead(mean("All transformers", "adamw"), 1.5),
        "Nowhere more than 1.1× slower: a lead of 0.91×": _least(leads, 1 / 1.1),
        "imdb-rnn: 5× sooner": _lead(leads["imdb-rnn"], 5),
        "Ahead of SOAP, over all workloads": _lead(mean("All workloads", "soap"), 1),
        "Ahead of Muon, over all workloads": _lead(mean("All workloads", "muon"), 1),
        "A transformer's step of 4,096 tokens costs at most 1.15× AdamW's": _most(
            each(lambda board: board.step_cost, _LARGE_STEPS), 1.15
        ),
        "A step of full fine-tuning costs at most 1.3×": _most(
            each(lambda board: board.step_cost, ["banking77-minilm"]), 1.3
        ),
        "Peak memory is at most 1.3× AdamW's": _most(each(lambda board: board.memory), 1.3),
        "With no scheduler, no worse than AdamW's best constant rate": _everywhere(
            each(_no_worse_unscheduled)
        ),
        "imdb-rnn: at most 1.3× the closure form's time, a lead of 0.77×": _lead(
            each(lambda board: against(board, "closure"))["imdb-rnn"], 1 / 1.3
        ),
    }
    return markdown(["Goal", "Measured", "Verdict"], ([goal, *row] for goal, row in rows.items()))


def _all_seeds(board: Board) -> bool | None:
    ours = board.scores.get("newton-cg")
    return ours and not ours.failures


def _no_worse_unscheduled(board: Board) -> bool | None:
    runs = [board.unscheduled.get(name) for name in ("newton-cg:constant", "adamw:constant")]
    if not all(runs):
        return None
    ours, adamw = (statistics.median(result.best_loss for result in own) for own in runs)
    return ours <= adamw and not any(result.diverged for result in runs[0])


def _lead(lead: Lead | None, goal: float) -> list[str]:
    return [str(lead), "met" if lead.reaches(goal) else "missed"] if lead else _UNKNOWN


def _everywhere(holds: Mapping[str, bool | None]) -> list[str]:
    if not (known := _known(holds)):
        return _UNKNOWN
    failed = [name for name, value in known.items() if not value]
    text = f"On {len(known) - len(failed)} of {len(known)}"
    return _judged(f"{text}; not on {', '.join(failed)}" if failed else text, not failed, holds)


def _least(leads: Mapping[str, Lead | None], goal: float) -> list[str]:
    if not (known := _known(leads)):
        return _UNKNOWN
    name = min(known, key=lambda name: (not known[name].we_missed, known[name].ratio))
    return _judged(f"{known[name]} on {name}", known[name].reaches(goal), leads)


def _most(ratios: Mapping[str, float | None], goal: float) -> list[str]:
    if not (known := _known(ratios)):
        return _UNKNOWN
    name = max(known, key=known.get)
    return _judged(f"{known[name]:.2f}× on {name}", known[name] <= goal, ratios)


def _known(figures: Mapping) -> dict:
    return {name: value for name, value in figures.items() if value is not None}


def _judged(text: str, met: bool, figures: Mapping) -> list[str]:
    """One workload is enough to miss a goal, but it takes them all to meet it."""
    if unknown := len(figures) - len(_known(figures)):
        return [f"{text}; {unknown} not measured", "open" if met else "missed"]
    return [text, "met" if met else "missed"]
