import errno

import numpy as np
import pytest
from safetensors.numpy import load_file

from newtoncg.storage.files import replacing, write_arrays, write_atomically


def test_a_failed_write_keeps_the_old_file_and_names_it(tmp_path):
    path = tmp_path / "answers.csv"
    write_atomically(path, b"old")

    def fill_the_disk():
        with replacing(path) as partial:
            partial.write_bytes(b"half of the n")
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match=r"answers\.csv'$"):
        fill_the_disk()
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_the_next_write_clears_what_a_killed_one_left(tmp_path):
    path = tmp_path / "weights"
    killed = replacing(path)
    killed.__enter__().with_name("stray").write_bytes(b"half")
    write_atomically(path, b"new")
    assert list(tmp_path.iterdir()) == [path]


def test_tied_and_transposed_arrays_round_trip(tmp_path):
    table = np.arange(6.0).reshape(2, 3)
    arrays = {"input": table, "output": table, "row": table[1], "transposed": table.T}
    write_arrays(tmp_path / "weights", arrays)
    np.testing.assert_equal(load_file(tmp_path / "weights"), arrays)


def test_weights_are_as_readable_as_any_other_file(tmp_path):
    (tmp_path / "plain").touch()
    write_arrays(tmp_path / "weights", {"bias": np.zeros(1)})
    assert (tmp_path / "weights").stat().st_mode == (tmp_path / "plain").stat().st_mode
