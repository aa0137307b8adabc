import pytest
import torch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def pytest_itemcollected(item):
    """A warning of ours fails any test here that does not expect it."""
    marker = pytest.mark.filterwarnings("error:.*NewtonCG")
    item.add_marker(marker, append=False)
