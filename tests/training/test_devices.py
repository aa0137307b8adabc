"""What training does for devices and builds that the tests lack, with those emulated."""

from types import SimpleNamespace

import pytest
import torch
import torch.distributed as dist

from newtoncg.errors import InputError
from newtoncg.tasks import job
from newtoncg.tasks.classify.objective import figures
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.training import ranks
from newtoncg.training.generators import generators_restored
from newtoncg.training.optimizers import make_optimizer


class OnMps(torch.Tensor):
    """A tensor that refuses float64 until it is moved to the CPU."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs)
        if function is torch.Tensor.cpu:
            return result.as_subclass(torch.Tensor)
        if isinstance(result, torch.Tensor) and function.__name__ != "__get__":
            assert result.dtype != torch.float64, "MPS has no float64"
        return result


def test_figures_need_no_float64_on_the_device():
    tensors = torch.randn(5, 2), torch.tensor([0, 1, 1, 0, 1]), torch.tensor([0.5, 1.5])
    with pytest.raises(AssertionError, match="no float64"):
        tensors[0].as_subclass(OnMps).double()
    assert figures(*(tensor.as_subclass(OnMps) for tensor in tensors)) == figures(*tensors)


def test_adagrad_is_fused_only_on_a_cpu_whatever_a_checkpoint_says():
    cpu, other = (
        make_optimizer(torch.nn.Linear(2, 2, device=device), "adagrad")
        for device in ("cpu", "meta")
    )
    other.load_state_dict(cpu.state_dict())
    kernels = [(g["fused"], g["foreach"]) for own in (cpu, other) for g in own.param_groups]
    assert kernels == [(True, False), (False, True)]


@pytest.fixture
def launch(monkeypatch):
    """Pose as the last process of a machine with GPUs. Return a list of what is then asked."""

    def pose(local=2, world=2, gpus=2, nccl=True):
        calls = []
        sizes = {"WORLD_SIZE": world, "LOCAL_WORLD_SIZE": local}
        for name, value in (sizes | dict.fromkeys(("RANK", "LOCAL_RANK"), local - 1)).items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.cuda, "set_device", calls.append)
        monkeypatch.setattr(dist, "is_nccl_available", lambda: nccl)
        monkeypatch.setattr(dist, "init_process_group", calls.append)
        monkeypatch.setattr(dist, "destroy_process_group", lambda: None)
        return calls

    return pose


@pytest.mark.parametrize(
    ("device", "machine", "expected"),
    [
        ("cuda", {}, [1, "cpu:gloo,cuda:nccl"]),
        ("cuda", {"world": 4}, [1, "cpu:gloo,cuda:nccl"]),
        ("cuda", {"gpus": 1}, [0, "gloo"]),
        ("cuda", {"nccl": False}, [1, "gloo"]),
        ("cuda:1", {}, [torch.device("cuda:1"), "gloo"]),
        ("cpu", {}, ["gloo"]),
    ],
)
def test_nccl_is_chosen_only_where_it_works(launch, device, machine, expected):
    calls = launch(**machine)
    ranks.take_own_gpu(device)
    with ranks.joined(torch.device(device)):
        assert calls == expected


@pytest.mark.parametrize(
    ("device", "message"), [("cuda", "2 processes would share 1 GPU"), ("mps", "--device mps")]
)
def test_processes_that_cannot_join_are_refused(launch, device, message):
    launch(world=4, gpus=1)
    with pytest.raises(InputError, match=message), ranks.joined(torch.device(device)):
        pass


def test_a_process_takes_its_gpu_before_it_tries_the_device(launch, monkeypatch, tmp_path):
    calls = launch()
    monkeypatch.setattr(job, "pick_device", calls.append)
    settings, absent = TrainSettings(model="gru", device="cuda"), str(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="absent"):
        job.train_into(tmp_path, Data(absent), settings, resume=False, overwrite=False)
    assert calls == [1, "cuda"]


def test_a_build_without_torch_distributed_works_alone(launch, monkeypatch):
    monkeypatch.setattr(ranks, "dist", SimpleNamespace(is_available=lambda: False))
    assert (ranks.rank(), ranks.world_size(), ranks.anywhere(True)) == (0, 1, True)
    launch()
    with pytest.raises(InputError, match="without torchrun"), ranks.joined(torch.device("cpu")):
        pass


def test_every_generator_is_restored(monkeypatch):
    states = ["first", "second"]
    module = SimpleNamespace(
        device_count=states.__len__,
        get_rng_state=states.__getitem__,
        set_rng_state=lambda state, index: states.__setitem__(index, state),
    )
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(torch, "get_device_module", lambda _: module)
    before = torch.get_rng_state()
    with generators_restored():
        torch.manual_seed(1)
        states[:] = "seeded", "seeded"
    assert states == ["first", "second"]
    assert torch.get_rng_state().equal(before)
