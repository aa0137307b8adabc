"""The optimizers of the race, and the settings that the peers search."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn, optim
from torch.overrides import TorchFunctionMode

from newtoncg import NewtonCG

OURS = {"newton-cg": "NewtonCG", "no-closure": "NewtonCG, no closure"}
TUNED = {"adamw": "AdamW", "muon": "Muon", "soap": "SOAP"}
UNTUNED = {"schedule-free": "Schedule-Free", "prodigy": "Prodigy"}

Settings = Mapping[str, float]

# `embedding` and `head` are factors on `lr`, and `warm_up` is a share of the run.
FIRST = {"lr": 0.003, "embedding": 1, "head": 1, "warm_up": 0.1, "decay": 0.01, "beta2": 0.999}
# The factor between a setting's neighbouring values. `matrix` is Muon's or SOAP's own rate.
GRID = {"lr": 2, "matrix": 2, "embedding": 3, "head": 3, "warm_up": 3, "decay": 10}
_NEW_HEADS = ("output", "classifier", "lm_head")


def parts(model: nn.Module) -> dict[str, list[Tensor]]:
    """Sort the weights that learn. A head that is tied counts as an embedding."""
    embeddings = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    found: dict[str, list[Tensor]] = {}
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            part = "matrix" if weight.ndim == 2 else "other"
            part = "head" if name.partition(".")[0] in _NEW_HEADS else part
            found.setdefault("embedding" if weight in embeddings else part, []).append(weight)
    return found


def build(model: nn.Module, name: str, settings: Settings, steps: int) -> list[optim.Optimizer]:
    """Return the optimizers that share the model's weights."""
    if name in OURS:
        return [NewtonCG(model)]
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    if name == "prodigy":
        from prodigyopt import Prodigy

        return [Prodigy(weights, safeguard_warmup=True)]
    if name == "schedule-free":
        from schedulefree import AdamWScheduleFree

        return [AdamWScheduleFree(weights, warmup_steps=warm_up(settings, steps))]
    found, decay, own = parts(model), settings["decay"], []
    if name != "adamw" and (matrices := found.pop("matrix", None)):
        from pytorch_optimizer import SOAP

        kind = _Muon if name == "muon" else SOAP
        own.append(kind(matrices, lr=settings["matrix"], weight_decay=decay))
    groups = [
        {
            "params": weights,
            "lr": settings["lr"] * (settings[part] if part in ("embedding", "head") else 1),
            "weight_decay": 0.0 if part == "other" else decay,
        }
        for part, weights in found.items()
    ]
    return own + [optim.AdamW(groups, betas=(0.9, settings["beta2"]), fused=True)] * bool(groups)


def warm_up(settings: Settings, steps: int) -> int:
    return max(1, round(settings.get("warm_up", 0.05) * steps))


class _Muon(optim.Muon):
    """PyTorch's Muon, with rates on AdamW's scale."""

    def __init__(self, matrices: list[Tensor], **settings) -> None:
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
