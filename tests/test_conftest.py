import subprocess
import sys
from pathlib import Path

IN_THE_BACKGROUND = """
import signal, subprocess, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
import tests.conftest
report = "import signal; print(signal.getsignal(signal.SIGINT) is signal.default_int_handler)"
exec(report)
subprocess.run([sys.executable, "-c", report])
"""


def test_tests_and_their_children_hear_ctrl_c_even_if_the_shell_ignored_it():
    command = [sys.executable, "-c", IN_THE_BACKGROUND]
    heard = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    assert heard.split() == ["True", "True"]
