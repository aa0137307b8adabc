"""Run the named benchmarks of this folder, store their results, and write the page."""

import argparse
from importlib import import_module

from benchmarks.tasks import page

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help="without one, only write the page")
for name in parser.parse_args().names:
    rows = import_module(f"benchmarks.tasks.{name}").run()
    print(*rows, sep="\n", flush=True)
    page.store(name, rows)
page.write()
