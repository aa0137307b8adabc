"""Recording the losses that a loop backpropagates, given only the model.

Most steps are not watched, and then the model carries nothing of ours. For a step that is, each
module gets a `_Relay` round its calls. The outermost calls go on a tape, and their results become
`_Watched`, so that whatever is computed from them goes on the tape too, up to `backward`.
"""

import gc
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from newtoncg.optim import internals
from newtoncg.optim.step.entries import is_sharded
from newtoncg.optim.watching.tape import Attributes, Call, Replay, Tape, tensors_in


class Listener(Protocol):
    """Takes part in a pass as it runs, where a replay would cost too much."""

    def wrapped(
        self, call: Call, module: nn.Module, function: Callable[..., Any]
    ) -> Callable[..., Any]:
        """What to run for an outermost module's call."""
        ...

    def function(self, call: Call, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Run a function on what such a call returned."""
        ...

    def backward(self, loss: Tensor, replay: Replay) -> None:
        """Do what `loss.backward()` does."""
        ...

    def forget(self) -> None: ...


class Watcher:
    """Collects a `Replay` for each `backward` through the model, from `start` until `stop`."""

    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.replays: list[Replay] = []
        self.listener: Listener | None = None
        self.params: list[Tensor] = []
        self.reference: weakref.ref[Watcher] | None = None  # a new one for each watched step
        self._wrappers: weakref.WeakSet[nn.Module] = weakref.WeakSet()
        self._eager = False  # whether compiled code must run uncompiled, to show the modules
        self._undo = ExitStack()
        weakref.finalize(self, self._undo.close)

    def start(self, params: list[Tensor], listener: Listener | None) -> None:
        self.stop()
        self.params, self.listener = params, listener
        self.reference = weakref.ref(self, lambda _: None)  # without a callback it would be reused
        for module in self._modules():
            self._undo.enter_context(_relayed(module, self.reference))
        self._undo.callback(_release)
        if self._eager:
            self._undo.enter_context(torch.compiler.set_stance("force_eager"))

    def stop(self) -> None:
        self.reference = None
        self._undo.close()
        self.forget()
        self.listener = None

    def look_harder(self) -> None:
        """After a step in which nothing was seen, as compiled code hides the modules it calls."""
        if not all(isinstance(internals.call_override(m), _Relay) for m in self._modules()):
            return  # `module.compile()` took a relay's place, and the next one goes round it
        # A module does not know the wrapper that `torch.compile` has put round it.
        own = set(self.model.modules())
        found = {each for each in gc.get_objects() if internals.compiled_module(each) in own}
        self._eager |= found <= own | set(self._wrappers)
        self._wrappers |= found - own

    def _modules(self) -> Iterator[nn.Module]:
        for module in (*self.model.modules(), *self._wrappers):
            # Under its distributed strategies, Lightning has `forward` stand for `training_step`.
            if not (hasattr(module, "training_step") and any(module.children())):
                yield module

    def forget(self) -> None:
        """Drop the passes whose gradients have been thrown away."""
        self.replays = []
        if self.listener:
            self.listener.forget()


@dataclass(frozen=True)
class _Owner:
    """Who watches a call, and the module if it is the call of one."""

    watchers: tuple["weakref.ref[Watcher]", ...]
    tape: Tape
    module: nn.Module | None = None

    def alive(self) -> list[Watcher]:
        """Those that are still in the step in which they saw the call."""
        return [w for ref in self.watchers if (w := ref()) and w.reference is ref]

    def listener(self) -> Listener | None:
        return next((watcher.listener for watcher in self.alive() if watcher.listener), None)


class _Thread(threading.local):
    inside = False  # whether a recorded call is running


_BACKWARD_TENSORS = ("gradient", "grad_tensors", "inputs")
_thread = _Thread()
_tapes: dict[torch.device, Tape] = {}


def modules_of(replay: Replay) -> list[nn.Module]:
    """The outermost modules that a replay calls."""
    called = (call.owner.module for call in replay.calls if call.owner)
    return list(dict.fromkeys(module for module in called if module is not None))


@contextmanager
def unrecorded() -> Iterator[None]:
    before, _thread.inside = _thread.inside, True
    try:
        yield
    finally:
        _thread.inside = before


class _Relay:
    """Stands round a module's hooks and `forward`. Optimizers of one model share it."""

    def __init__(self, module: nn.Module) -> None:
        self.module, self.override = weakref.ref(module), internals.call_override(module)
        self.watchers: list[weakref.ref[Watcher]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy of the module gets None, as if it had never been watched."""
        return type(None), ()

    @torch.compiler.disable(recursive=False)  # The module itself may still run compiled.
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        function, finish = self._begin(args, kwargs)
        result = None
        try:
            result = function(*args, **kwargs)
        finally:
            if finish:
                finish(result)
        return result

    @torch.compiler.disable
    def _begin(
        self, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[Callable[..., Any], Callable[[Any], None] | None]:
        """Return what to call, and what to hand its result to."""
        module = self.module()
        assert module is not None
        function = self.override or internals.plain_call(module)
        watchers = [watcher for reference in self.watchers if (watcher := reference())]
        if _thread.inside or not torch.is_grad_enabled() or not watchers:
            return function, None
        device = watchers[0].params[0].device
        owner = _Owner(tuple(self.watchers), _tapes.setdefault(device, Tape(device)), module)
        with ExitStack() as entered:
            entered.enter_context(_plain((args, kwargs)))
            call = owner.tape.begin(function, args, kwargs)
            call.found = {inner: Attributes(inner) for inner in module.modules()}
            call.owner, undo = owner, entered.pop_all()

        @torch.compiler.disable
        def finish(result: Any) -> None:
            with undo:
                results = owner.tape.end(call, result, args)
            _watch(results)

        if listener := owner.listener():
            return torch.compiler.disable(listener.wrapped(call, module, function)), finish
        return function, finish


@contextmanager
def _relayed(module: nn.Module, watcher: "weakref.ref[Watcher]") -> Iterator[None]:
    found = internals.call_override(module)
    relay = found if isinstance(found, _Relay) else _Relay(module)
    internals.set_call_override(module, relay)
    relay.watchers.append(watcher)
    try:
        yield
    finally:
        relay.watchers = [other for other in relay.watchers if other is not watcher]
        in_place = internals.call_override(module) is relay
        if in_place and not relay.watchers:
            internals.set_call_override(module, relay.override)


class _Watched(Tensor):
    """The class of a recorded tensor until its step. Every function sees it as a plain one."""

    @classmethod
    @torch.compiler.disable
    def __torch_function__(
        cls, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs, recorded = kwargs or {}, not _thread.inside
        with _plain((args, kwargs)) as watched:
            origins = (tape.origins.get(t) for tape in _tapes.values() for t in watched)
            owner = next((origin.call.owner for origin in origins if origin), None)
            if not (recorded and owner):
                return func(*args, **kwargs)
            if func in (Tensor.backward, torch.autograd.backward):
                return _backward(owner, watched[0], func, args, kwargs)
            call, listener = owner.tape.begin(func, args, kwargs), owner.listener()
            watchers = {id(ref): ref for s in call.sources for ref in s.call.owner.watchers}
            call.owner = _Owner(tuple(watchers.values()), owner.tape)
            result = listener.function(call, args, kwargs) if listener else func(*args, **kwargs)
            results = owner.tape.end(call, result, args)
        _watch(results)
        return result


def _backward(
    owner: _Owner, loss: Tensor, func: Any, args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    replay = owner.tape.replay_of(loss)
    if replay is None or loss.numel() != 1:
        return func(*args, **kwargs)
    owners = [call.owner for call in replay.calls]
    for watcher in dict.fromkeys(watcher for each in owners for watcher in each.alive()):
        if watcher.replays and all(map(_is_cleared, watcher.params)):
            watcher.forget()  # as after a step that a gradient scaler skipped
        watcher.replays.append(replay)
    usual = len(args) == 1 and all(kwargs.get(name) is None for name in _BACKWARD_TENSORS)
    if (listener := owner.listener()) and usual and not kwargs.get("create_graph"):
        return listener.backward(loss, replay)
    return func(*args, **kwargs)


def _is_cleared(param: Tensor) -> bool:
    """FSDP keeps a gradient out of sight while it accumulates."""
    if is_sharded(param):
        return False
    return param.grad is None or not param.grad.any()


@contextmanager
def _plain(arguments: Any) -> Iterator[list[Tensor]]:
    """Make the watched tensors among these plain for one call, which records nothing further."""
    watched: list[Tensor] = [tensor for tensor in tensors_in(arguments) if type(tensor) is _Watched]
    for tensor in watched:
        tensor.__class__ = Tensor
    try:
        with unrecorded():
            yield watched
    finally:
        _watch(watched)


def _watch(tensors: Sequence[Tensor]) -> None:
    for tensor in tensors:
        tensor.__class__ = _Watched


def _release() -> None:
    """Let go of the tensors that the loop still holds, unless another optimizer waits for them."""
    for tape in _tapes.values():
        for tensor, origin in list(tape.origins.items()):
            if not origin.call.owner.alive():
                tensor.__class__ = Tensor
                del tape.origins[tensor]
