"""A record of the calls that led to a loss, from which that loss can be computed again."""

import copy
import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from newtoncg.optim import internals
from newtoncg.optim.devices import Casting

_numbers = itertools.count()


@dataclass(eq=False)
class Call:
    """A function or a module, and its arguments with their tensors replaced by stand-ins.

    Attributes:
        sources: The earlier results among the arguments.
        whole: Whether every argument that depends on a weight is among those.
        owner: Whatever the recorder wants to find again.
        found: For the call of a module, its own and its children's attributes beforehand.
    """

    function: Callable[..., Any]
    arguments: tuple[Sequence[Any], Mapping[str, Any]]
    sources: list["_Result"]
    whole: bool
    casting: Casting
    owner: Any = None
    found: Mapping[nn.Module, "Attributes"] = field(default_factory=dict)
    number: int = field(default_factory=lambda: next(_numbers))


class Attributes:
    """What a module's names stand for now: its mode, say, or a state carried between batches."""

    def __init__(self, module: nn.Module) -> None:
        self._module, self._plain = module, dict(vars(module))
        self._buffers = dict(module.named_buffers(recurse=False, remove_duplicate=False))

    def restore(self) -> None:
        vars(self._module).update(self._plain)
        for name, buffer in self._buffers.items():
            setattr(self._module, name, buffer)


@dataclass(frozen=True)
class _Result:
    """Stands for one of the tensors that a call returned."""

    call: Call
    position: int


@dataclass(frozen=True)
class _Constant:
    """Stands for a tensor as it was when the call read it."""

    value: Tensor


class Tape:
    """Knows which call made a tensor. A call is forgotten with the last tensor that needs it."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.origins: MutableMapping[Tensor, _Result] = WeakIdKeyDictionary()

    def begin(self, function: Callable[..., Any], args: Sequence[Any], kwargs: Any) -> Call:
        """Note a call before it runs, since it may change its arguments."""
        sources, gaps = [], []

        def stand_in(tensor: Tensor) -> Any:
            if origin := self.origins.get(tensor):
                sources.append(origin)
                return origin
            if _is_weight(tensor):
                return tensor
            gaps.append(tensor.requires_grad)
            return _Constant(tensor.detach().clone())

        arguments = _mapped((args, kwargs), Tensor, stand_in)
        return Call(function, arguments, sources, not any(gaps), Casting.now(self._device))

    def end(self, call: Call, result: Any, args: Sequence[Any]) -> list[Tensor]:
        """Note and return a call's results. As for autograd, a detached one is a constant."""
        noted = []
        for position, tensor in enumerate(_results(call, result, args)):
            # Inside a custom autograd function, nothing needs a gradient yet.
            alive = tensor.requires_grad or not torch.is_grad_enabled()
            if alive and type(tensor) is Tensor and not _is_weight(tensor):
                self.origins[tensor] = _Result(call, position)
                noted.append(tensor)
        return noted

    def replay_of(self, loss: Tensor) -> "Replay | None":
        origin = self.origins.get(loss)
        return Replay(origin) if origin else None


class Replay:
    """Computes a recorded tensor again, from the weights as they are now."""

    def __init__(self, result: _Result) -> None:
        self._result = result
        found, waiting = set(), [result.call]
        while waiting:
            if (call := waiting.pop()) not in found:
                found.add(call)
                waiting += [source.call for source in call.sources]
        self.calls = sorted(found, key=lambda call: call.number)

    def __call__(self, see: Callable[[Call, list[Tensor]], None] | None = None) -> Tensor:
        """`see` is shown each call's results. The caller undoes what happens to the modules."""
        first = {m: found for call in reversed(self.calls) for m, found in call.found.items()}
        for attributes in first.values():
            attributes.restore()
        values: dict[Call, list[Tensor]] = {}
        readers = Counter(source.call for call in self.calls for source in call.sources)

        def value(stand_in: _Result | _Constant) -> Tensor:
            if isinstance(stand_in, _Constant):
                return stand_in.value.clone()
            return values[stand_in.call][stand_in.position]

        # A loss made of derivatives needs a graph up to the last of them, even in a probe.
        derivatives = [call for call in self.calls if call.function is torch.autograd.grad]
        last = derivatives[-1].number if derivatives and not torch.is_grad_enabled() else -1
        for call in self.calls:
            args, kwargs = _mapped(call.arguments, (_Result, _Constant), value)
            with call.casting.applied(), _own_graph() if call.number <= last else nullcontext():
                values[call] = _results(call, call.function(*args, **kwargs), args)
            if call.number == last:
                values.update({c: [t.detach() for t in tensors] for c, tensors in values.items()})
            if see:
                see(call, values[call])
            for source in call.sources:
                readers[source.call] -= 1
                if not readers[source.call]:
                    del values[source.call]
        return value(self._result)


class Recorder(TorchFunctionMode):
    """Puts on a tape every PyTorch call that depends on a weight."""

    def __init__(self, tape: Tape) -> None:
        super().__init__()
        self._tape = tape

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs, tape = kwargs or {}, self._tape
        if not any(t.requires_grad or t in tape.origins for t in tensors_in((args, kwargs))):
            return func(*args, **kwargs)
        call = tape.begin(func, args, kwargs)
        result = func(*args, **kwargs)
        tape.end(call, result, args)
        return result


@contextmanager
def _own_graph() -> Iterator[None]:
    with internals.unwatched(), torch.enable_grad():
        yield


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from tensors_in(item)
    elif isinstance(value, Mapping):
        yield from tensors_in(list(value.values()))
    elif isinstance(value, torch.distributions.Distribution) or _is_record(value):
        yield from tensors_in([getattr(value, name) for name in _attributes(value)])


def results_in(result: Any) -> Iterator[Tensor]:
    """A module may also return its tensors as the attributes of any object."""
    known = isinstance(result, (Tensor, list, tuple, Mapping, nn.Module)) or _is_record(result)
    return tensors_in(result if known else getattr(result, "__dict__", None))


def _mapped(value: Any, kind: type | tuple[type, ...], change: Callable[[Any], Any]) -> Any:
    """Copy a nest of containers, with each thing of this kind changed."""
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, (list, tuple)):
        items = [_mapped(item, kind, change) for item in value]
        if hasattr(value, "_make"):  # a named tuple, made without the checks of a subclass
            return value._make(items)
        return type(value)(items)
    if isinstance(value, MutableMapping):
        twin = copy.copy(value)
        for key, item in value.items():
            twin[key] = _mapped(item, kind, change)
        return twin
    if _is_record(value):
        twin = copy.copy(value)
        for name in _attributes(value):
            object.__setattr__(twin, name, _mapped(getattr(value, name), kind, change))
        return twin
    return value


def _is_record(value: Any) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, (type, nn.Module))


def _attributes(value: Any) -> list[str]:
    if _is_record(value):
        return [each.name for each in dataclasses.fields(value) if hasattr(value, each.name)]
    return list(vars(value))


def _is_weight(tensor: Tensor) -> bool:
    return isinstance(tensor, nn.Parameter) or (tensor.requires_grad and tensor.is_leaf)


def _results(call: Call, result: Any, args: Sequence[Any]) -> list[Tensor]:
    return list(results_in(args[0] if call.function is Tensor.__setitem__ else result))
