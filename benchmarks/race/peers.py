"""The optimizers of `make bench`: how each is built, and what it may search."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import nn, optim
from torch.overrides import TorchFunctionMode

from benchmarks.race.standings import Entrant
from newtoncg import NewtonCG
from newtoncg.experiments.records import Run
from newtoncg.experiments.search import rates_around
from newtoncg.training.optimizers import make_optimizer

TITLES = {
    "adamw": "AdamW",
    "soap": "SOAP",
    "muon": "Muon",
    "prodigy": "Prodigy",
    "adahessian": "AdaHessian",
    "classic": "ClassicNewtonCG",
    "no-solve": "NewtonCG, no closure",
    "newton-cg": "NewtonCG",
}
OURS = ("no-solve", "newton-cg")
_CLASSIC = ((0.1, 1.0), (1.0, 1.0), (0.1, 10.0))  # lr and τ
_WEIGHT_DECAY = 0.01  # The default of AdamW and of SOAP.


def family(name: str) -> str:
    """What follows a colon in an optimizer's name only labels the run."""
    return name.partition(":")[0]


def entrants(base: Run, batch_sizes: list[int], plain_rnn: bool) -> dict[str, Entrant]:
    """`base` gives the budget and the default batch size."""

    def runs(name: str, **settings) -> list[Run]:
        return [replace(base, optimizer=name, batch_size=size, **settings) for size in batch_sizes]

    rates = rates_around(1e-2)
    adahessian = runs("adahessian", create_graph=True, points=3)
    classic = [runs("classic", lr=lr, options={"tau": tau}, points=3)[0] for lr, tau in _CLASSIC]
    longest = 4 if base.target else 2  # AdamW need not meet a fixed target in one budget.
    peers = {
        "adamw": Entrant(runs("adamw", clip=1.0), rates, longest=longest, persistent=True),
        "soap": Entrant(runs("soap", clip=1.0), rates, longest=longest, persistent=True),
        "muon": Entrant(runs("muon", clip=1.0), rates, trial=0.25),
        "prodigy": Entrant(runs("prodigy", clip=1.0), trial=0.25),
        "adahessian": Entrant(adahessian, rates_around(3e-2), trial=0.25, longest=1, slow=True),
        "classic": Entrant(classic, trial=0.25, longest=1, slow=True),
    }
    ours = OURS if plain_rnn else ("newton-cg",)
    return peers | {name: _ours(base, name, longest=2) for name in ours}


def few_entrants(base: Run, rates: dict[str, float], options: dict) -> dict[str, Entrant]:
    """The peers that `rates` names, at one batch size, and `NewtonCG`."""

    def runs(name: str) -> list[Run]:
        return [replace(base, optimizer=name, clip=1.0, options=options.get(name, {}))]

    peers = {
        name: Entrant(runs(name), rates_around(rate, 3), longest=1.5, persistent=True)
        for name, rate in rates.items()
    }
    return peers | {"newton-cg": _ours(base, "newton-cg", longest=1.5)}


def _ours(base: Run, name: str, longest: float) -> Entrant:
    run = replace(base, optimizer=name, clip=1.0 if name == "no-solve" else None)
    whole = name == "newton-cg"
    return Entrant([run], longest=longest, persistent=True, portable=True, whole=whole)


def build(model: nn.Module, name: str, lr: float | None, **options):
    match family(name):
        case "adamw":
            return _adamw(model, lr, **options)
        case "soap":
            from pytorch_optimizer import SOAP

            return _WithAdamW(model, lr, partial(SOAP, **options), exempt=())
        case "muon":
            return _WithAdamW(model, lr, _Muon, exempt=("output", "classifier"))
        case "prodigy":
            return make_optimizer(model, "prodigyopt.Prodigy", safeguard_warmup=True)
        case "adahessian":  # The package's ε of 1e-16 lets a vanishing curvature blow steps up.
            return make_optimizer(model, "pytorch_optimizer.AdaHessian", lr, eps=1e-4)
        case "no-solve":
            return _PlainLoop(model)
        case other:
            return make_optimizer(model, other, lr, **options)


def _adamw(model: nn.Module, lr: float, matrix_decay: float | None = None, **options):
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    if matrix_decay is not None:
        weights = [
            {"params": [w for w in weights if w.ndim > 1], "weight_decay": matrix_decay},
            {"params": [w for w in weights if w.ndim < 2], "weight_decay": 0.0},
        ]
    return optim.AdamW(weights, lr, fused=True, **options)


class _PlainLoop:
    """`NewtonCG(model)` in the peers' loop. Unwrapped, `take_step` would hand it a closure."""

    def __init__(self, model: nn.Module) -> None:
        self._optimizer = NewtonCG(model)
        self.param_groups = self._optimizer.param_groups

    @property
    def last_step(self):
        return self._optimizer.last_step

    def zero_grad(self) -> None:
        self._optimizer.zero_grad()

    def step(self, closure: Callable) -> None:
        closure()
        self._optimizer.step()


class _WithAdamW:
    """A matrix optimizer, with fused AdamW for vectors, token tables and the `exempt` layers."""

    def __init__(self, model: nn.Module, lr: float, kind: Callable, exempt: tuple[str, ...]):
        tables = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
        matrices, rest = [], []
        for name, weight in model.named_parameters():
            if weight.requires_grad:
                suits = weight.ndim == 2 and weight not in tables and not _is_in(name, exempt)
                (matrices if suits else rest).append(weight)
        self._parts = (
            kind(matrices, lr=lr, weight_decay=_WEIGHT_DECAY),
            optim.AdamW(rest, lr=lr, weight_decay=_WEIGHT_DECAY, fused=True),
        )
        self.param_groups = [group for part in self._parts for group in part.param_groups]

    def zero_grad(self) -> None:
        for part in self._parts:
            part.zero_grad()

    def step(self, closure: Callable) -> None:
        closure()
        for part in self._parts:
            part.step()


def _is_in(name: str, layers: tuple[str, ...]) -> bool:
    """Whether a weight belongs to one of the model's own `layers`, with or without PEFT."""
    return name.removeprefix("base_model.model.").partition(".")[0] in layers


class _Muon(optim.Muon):
    """PyTorch's Muon, with updates of AdamW's size so that both can share a rate."""

    def __init__(self, matrices: list[torch.Tensor], **settings) -> None:
        super().__init__(matrices, adjust_lr_fn="match_rms_adamw", **settings)

    def step(self) -> None:
        with _Float32OnCpu():
            super().step()


class _Float32OnCpu(TorchFunctionMode):
    """Muon iterates in bfloat16, which a CPU without such instructions makes many times slower."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.Tensor.bfloat16 and args[0].is_cpu:
            return args[0].clone()
        return function(*args, **(kwargs or {}))
