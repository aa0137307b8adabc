"""Run by `torchrun`: several commands in a row, because starting PyTorch is the slow part."""

import json
import os
import signal
import sys
from contextlib import suppress

from newtoncg.cli.main import main
from newtoncg.training import loop

take_step = loop.take_step


def step_under_ctrl_c(*arguments):
    signal.raise_signal(signal.SIGINT)
    return take_step(*arguments)


if __name__ == "__main__":
    os.environ["TORCHELASTIC_USE_AGENT_STORE"] = "False"  # Each command meets at its own port.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for port, arguments in json.loads(sys.argv[1]):
        os.environ["MASTER_PORT"] = str(port)
        interrupt = (
            "broken" in arguments and "--resume" not in arguments and os.environ["RANK"] == "1"
        )
        loop.take_step = step_under_ctrl_c if interrupt else take_step
        with suppress(SystemExit):
            main(arguments)
