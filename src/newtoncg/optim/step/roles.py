"""What each parameter is for, and whether it was pretrained, from modules, shapes and weights."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise, takewhile
from typing import Any

from torch import Tensor, nn

from newtoncg.optim.step.shards import whole

ROLES = ("matrix", "embedding", "head", "adapter", "vector")

Groups = Sequence[dict[str, Any]]
Found = dict[Tensor, dict[str, Any]]


def matrix_shape(param: Tensor) -> tuple[int, int, int]:
    """(matrices, rows, columns). Experts are many matrices, and a convolution is one."""
    shape = param.shape
    if len(shape) == 3 and 1 < shape[0] <= shape[2] and min(shape[1:]) > 7:  # no kernel's size
        return shape[0], shape[1], shape[2]
    return 1, math.prod(shape[:1]), math.prod(shape[1:])


def survey(groups: Groups, model: nn.Module | None, pretrained: bool | None) -> Found:
    """Return each parameter's `role`, `inputs`, and whether it is `transposed` and `pretrained`.

    `pretrained` is what an earlier survey found of the model, whose weights have since changed.
    """
    given = {param: group for group in groups for param in group["params"]}
    params = list(dict.fromkeys([*(() if model is None else model.parameters()), *given]))
    matrices = [p for p in params if p.ndim == 2 or sum(size > 1 for size in p.shape) > 1]
    roles, transposed = _by_shape(params, matrices) if model is None else _by_module(model)
    outputs, inputs = (
        {p: matrix_shape(p)[1 + ((p in transposed) != side)] for p in matrices}
        for side in (False, True)
    )

    for first, second in pairwise(matrices):  # LoRA's factors are narrow, and one starts at zero.
        rank = outputs[first]
        if rank == inputs[second] and roles.get(first) == roles.get(second) != "embedding":
            narrow = 4 * rank <= min(inputs[first], outputs[second])
            if first in roles or (narrow and not whole(second).any()):
                roles[first] = roles[second] = "adapter"
                inputs[second] = inputs[first]
    layers = [p for p in matrices if p not in roles]
    if layers and (last := layers[-1]) is matrices[-1]:  # Nothing reads or follows a head.
        own = params if model is not None else given[last]["params"]
        after = own[[p is last for p in own].index(True) + 1 :]
        feeds = any(inputs[p] == outputs[last] for p in layers[1:-1])
        vocabularies = {p.shape for p, role in roles.items() if role == "embedding"}
        feeds &= (outputs[last], inputs[last]) not in vocabularies
        if not feeds and all(p.numel() == outputs[last] for p in after):
            roles[last] = "head"

    if pretrained is None:
        adapted = {(outputs[p], inputs[p]) for p, role in roles.items() if role == "adapter"}
        bases = [p for p in layers if not adapted or (outputs[p], inputs[p]) in adapted]
        pretrained = _are_trained(bases) if bases else bool(adapted)
    # New layers lie on top of a pretrained model, and their biases are new too.
    new = set(takewhile(lambda p: not _is_trained(p, 1.0), layers[::-1] if pretrained else ()))
    heads = {p for p in matrices if given.get(p, {}).get("role", roles.get(p)) == "head"}
    new, in_head = (_with_biases(each, params, outputs) for each in (new, heads))
    frozen = {
        p.shape[-1] for p, role in roles.items() if role == "embedding" and not p.requires_grad
    }
    readers = {p for p in layers if p.shape == layers[0].shape and inputs[p] in frozen}
    readers |= heads if pretrained or frozen or any(g.get("pretrained") for g in groups) else set()
    return {
        p: {
            "role": group.get("role", roles.get(p, "matrix")) if p in inputs else "vector",
            "pretrained": group.get("pretrained", pretrained and p not in new),
            "in_head": p in in_head,
            "transposed": p in transposed,
            "frozen_inputs": p in readers,
            "inputs": inputs.get(p, 1),
        }
        for p, group in given.items()
    }


def with_unread_rows(
    found: Found, gradients: Mapping[Tensor, tuple[Tensor | None, Tensor]], groups: Groups
) -> Found:
    """Take a matrix for an embedding if no layer reads its outputs, and most have no gradient."""
    widths = {len(p) if p.ndim == 1 else each["inputs"] for p, each in found.items()}
    for param in (p for g in groups if "role" not in g for p in g["params"] if p in gradients):
        rows, values = gradients[param]
        if found[param]["role"] in ("matrix", "head") and param.ndim == 2:
            read = rows is not None or 0 < whole(values).any(1).sum() < len(param) / 2
            if read and (rows is not None or len(param) not in widths):
                found[param]["role"] = "embedding"
    return found


def refuse_flat(groups: Groups, model: nn.Module | None) -> None:
    """A group that is one long vector has been flattened, and its matrices cannot be seen."""
    own = set(() if model is None else model.parameters())
    alone = all(
        len(group["params"]) < 2 and all(p.ndim == 1 for p in group["params"]) for group in groups
    )
    for param in (p for group in groups if "role" not in group for p in group["params"]):
        if type(param).__name__ == "FlatParameter" or (
            alone and param not in own and (own or len(param) > 512)
        ):
            raise ValueError(
                f"NewtonCG was given a flat buffer of {param.numel():,} weights, as DeepSpeed's "
                "ZeRO and FSDP1 hand over, but it needs each matrix in its shape. Use FSDP2 or "
                "DistributedDataParallel. For a true vector, give its group role='vector'."
            )


def _with_biases(
    layers: set[Tensor], params: Sequence[Tensor], outputs: Mapping[Tensor, int]
) -> set[Tensor]:
    """A bias follows its matrix or, where groups have parted them, has a length of its own."""
    lengths = {outputs[p] for p in layers} - {n for p, n in outputs.items() if p not in layers}
    biases = {b for a, b in pairwise(params) if a in layers and b.shape == (outputs[a],)}
    return layers | biases | {p for p in params if p.ndim == 1 and len(p) in lengths}


def _by_module(model: nn.Module) -> tuple[dict[Tensor, str], set[Tensor]]:
    roles: dict[Tensor, str] = {p: "adapter" for n, p in model.named_parameters() if "lora_" in n}
    transposed: set[Tensor] = set()
    for module in model.modules():
        if isinstance(module, nn.Embedding | nn.EmbeddingBag):
            roles[module.weight] = "embedding"
        elif type(module).__name__ == "Conv1D":  # Hugging Face's, whose rows are its inputs
            transposed.update(module.parameters())
    return roles, transposed


def _by_shape(
    params: Sequence[Tensor], matrices: Sequence[Tensor]
) -> tuple[dict[Tensor, str], set[Tensor]]:
    """A layer has as many outputs as its bias is long, or as some other layer has inputs."""
    lengths = {p.numel() for p in params if p.ndim == 1}
    rows, columns = ({matrix_shape(p)[side] for p in matrices} for side in (1, 2))
    transposed = set()
    if len(lengths & columns - rows) > len(lengths & rows - columns):
        transposed = {p for p in matrices if p.ndim == 2 and set(p.shape) <= lengths}
    roles: dict[Tensor, str] = {}
    for param in matrices[:-1]:  # Embeddings come first, and have one width.
        reader = next((p for p in matrices if p.shape != param.shape), param)
        feeds = len(param) in (columns if roles else reader.shape[1:])
        if param.ndim > 2 or feeds or param.shape[1] != matrices[0].shape[1]:
            break
        fused = len(param) == 3 * param.shape[1]  # queries, keys and values
        # A tied head's bias has the vocabulary's length, but does not follow the embedding.
        following = params[[p is param for p in params].index(True) + 1]
        if fused or (len(param) in lengths and (roles or following.shape[:1] == param.shape[:1])):
            break
        roles[param] = "embedding"
    return roles, transposed - roles.keys()


def _are_trained(layers: Sequence[Tensor]) -> bool:
    """Two dozen of the matrices vote, each by its size."""
    sample = layers[:: len(layers) // 24 + 1]
    return sum(p.numel() * (1 if _is_trained(p, 1.4) else -1) for p in sample) > 0


def _is_trained(param: Tensor, least: float) -> bool:
    """Training makes rows alike. Their mean squared cosine is 1 / columns in a random matrix.

    It must be `least` times that, and beyond by ten standard errors.
    """
    if not param.is_floating_point() or param.is_meta:  # quantised or offloaded
        return True
    matrix = whole(param.detach()).reshape(-1, matrix_shape(param)[2])
    sample = matrix[:: len(matrix) // 256 + 1].float()
    gram = sample @ sample.T
    pairs, square = len(gram) * (len(gram) - 1), gram.diagonal().mean().square()
    likeness = gram.fill_diagonal_(0).square().sum() / (pairs * square) * matrix.shape[1]
    return bool(likeness > least + 20 / min(sample.shape))
