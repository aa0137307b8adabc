"""What a user chooses of the study, and the sizes behind each scale."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from newtoncg.tasks.settings import USUAL, TrainSettings

Model = Literal["rnn", "attention"]
ExperimentName = Literal["comparison", "handover", "rates", "grid", "lengths"]


@dataclass(frozen=True, kw_only=True)
class StudySettings:
    """The settings of a rerun of the study. Each is a flag of `newtoncg study`."""

    scale: Literal["smoke", "small", "full"] = "small"
    """smoke takes a minute or two, small suits a CPU, and full, the study's own, needs a GPU."""
    experiment: tuple[ExperimentName, ...] = ()
    """Run only this experiment. Repeat it for several. comparison runs all the optimizers, and
    handover starts them from Adam's weights. rates tries six rates for each peer, grid the study's
    rates and values of tau, and lengths four maximum lengths."""
    data: str = "imdb"
    """The reviews: the aclImdb folder, or a file with two labels. imdb has 25,000 of them."""
    embeddings: str = USUAL["embeddings"]
    """A word-vector file such as fastText's, a Hugging Face model name or folder, or random."""
    embeddings_encoding: str = TrainSettings.embeddings_encoding
    """The text encoding of a word-vector file."""
    seed: int = TrainSettings.seed
    """Fixes the split, the initial weights, the batches and dropout."""
    device: str = TrainSettings.device
    """cpu, mps, cuda or cuda:N. auto takes CUDA when there is one."""

    def __post_init__(self) -> None:
        TrainSettings(seed=self.seed)  # Refuses a seed that is out of range.


class Size(NamedTuple):
    """How much a run trains, and how many times it validates."""

    reviews: int
    tokens: int
    epochs: float
    points: int


# One size for most experiments, each of the `lengths`, and the two turns of a `handover`.
Sizes = dict[ExperimentName, list[Size]]


class Scale(NamedTuple):
    """All that differs between the scales.

    Attributes:
        validation: The reviews that every run validates on.
        width: Hidden units, which the study does not give.
        dimensions: The most that are kept of a table that stands in for fastText's.
        adam_rate: A rate at which Adam gets somewhere in this many steps.
        hurried: Whether Adam, before the handover, decays its rate and clips its gradient.
            Only so does the RNN reach the study's accuracy in a fraction of its steps.
        sizes: The size of each experiment.
    """

    validation: int
    width: int
    dimensions: int
    adam_rate: float
    hurried: bool
    sizes: dict[Model, Sizes]


def _full(epochs: int, grid_epochs: int) -> Sizes:
    def size(epochs: int, tokens: int = 256) -> Size:
        return Size(40_000, tokens, epochs, points=epochs)

    return {
        "comparison": [size(epochs)],
        "handover": [size(20), size(epochs - 20)],
        "rates": [size(epochs)],
        "grid": [size(grid_epochs)],
        "lengths": [size(20, tokens) for tokens in (256, 512, 1024, 2048)],
    }


_SMOKE: Sizes = {
    "comparison": [Size(320, 16, 2, 4)],
    "handover": [Size(320, 16, 2, 2), Size(320, 16, 1, 2)],
    "rates": [Size(320, 16, 1, 2)],
    "grid": [Size(128, 8, 1, 2)],
    "lengths": [Size(320, tokens, 1, 2) for tokens in (8, 16, 32, 64)],
}
_SMALL_ATTENTION: Sizes = {
    "comparison": [Size(5_000, 128, 5, 10)],
    "handover": [Size(5_000, 128, 3, 3), Size(5_000, 128, 2, 8)],
    "rates": [Size(5_000, 64, 2, 4)],
    "grid": [Size(5_000, 32, 1, 4)],
    "lengths": [Size(5_000, tokens, 2, 4) for tokens in (32, 64, 128, 256)],
}
# The RNN needs more reviews before it has anything to lose, and its Hessian products cost more.
_SMALL_RNN: Sizes = {
    **_SMALL_ATTENTION,
    "handover": [Size(20_000, 128, 3, 3), Size(20_000, 128, 0.4, 10)],
    "grid": [Size(1_280, 32, 1, 4)],
}
_FULL_RNN, _FULL_ATTENTION = _full(90, grid_epochs=90), _full(100, grid_epochs=40)

SCALES = {
    "smoke": Scale(128, 8, 32, 1e-2, True, {"rnn": _SMOKE, "attention": _SMOKE}),
    "small": Scale(2_000, 32, 128, 1e-3, True, {"rnn": _SMALL_RNN, "attention": _SMALL_ATTENTION}),
    "full": Scale(5_000, 128, 300, 1e-4, False, {"rnn": _FULL_RNN, "attention": _FULL_ATTENTION}),
}
