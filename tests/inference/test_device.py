import pytest
import torch

from newtoncg.errors import InputError
from newtoncg.inference.device import pick_device


def test_auto_takes_cuda_when_there_is_one():
    assert pick_device().type == ("cuda" if torch.cuda.is_available() else "cpu")


@pytest.mark.parametrize("name", ["gpu", "cuda:99", "meta", ""])
def test_an_unusable_device_is_refused(name):
    with pytest.raises(InputError, match=f"--device {name} is not available"):
        pick_device(name)
