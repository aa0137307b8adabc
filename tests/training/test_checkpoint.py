import math

import pytest
import torch

from newtoncg.errors import InputError
from newtoncg.storage import checkpoint_file
from newtoncg.storage.checkpoint_file import FILE_NAME
from newtoncg.training import checkpoint
from newtoncg.training.checkpoint import Checkpoints


def test_a_nest_comes_back_with_its_keys_types_and_layouts(tmp_path):
    shared = torch.randn(2, 3, 4, dtype=torch.float64)
    plain = {0: [None, True, "tensor", math.inf], "0": {"tensor": (0.1, 2**70), "axes": {}}}
    tensors = [shared, shared.permute(1, 2, 0), torch.tensor(3), torch.empty(0, 2)]
    Checkpoints(tmp_path).save({"plain": plain, "tensors": tensors})

    state = Checkpoints(tmp_path).load()
    assert state["plain"] == plain
    torch.testing.assert_close(state["tensors"], tensors, rtol=0, atol=0, check_stride=True)


def test_there_is_nothing_to_load_without_a_file_a_folder_or_the_wish(tmp_path):
    assert Checkpoints(tmp_path).load() is None
    Checkpoints(tmp_path).save([1])
    assert Checkpoints(tmp_path, resume=False).load() is None
    nowhere = Checkpoints()
    nowhere.save([1])
    assert nowhere.load() is None


def test_one_is_due_within_a_minute_of_the_last(tmp_path, monkeypatch):
    now = 0
    monkeypatch.setattr(checkpoint.time, "monotonic", lambda: now)
    checkpoints = Checkpoints(tmp_path)
    assert not checkpoints.due()
    now = 50
    assert checkpoints.due()
    checkpoints.save([1])
    assert not checkpoints.due()


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint_file, "VERSION", 99)
        Checkpoints(tmp_path).save([1])
    with pytest.raises(InputError, match=r"version 99.*Upgrade"):
        Checkpoints(tmp_path).load()


@pytest.mark.parametrize(
    "spoil",
    [lambda data: b"", lambda data: data[:-3], lambda data: data.replace(b"zzzz", b"zzzy")],
    ids=["emptied", "cut short", "one bit changed"],
)
def test_a_damaged_file_is_refused(tmp_path, spoil):
    Checkpoints(tmp_path).save([torch.tensor(list(b"zzzz"), dtype=torch.uint8)])
    path = tmp_path / FILE_NAME
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=r"damaged.*--overwrite"):
        Checkpoints(tmp_path).load()
