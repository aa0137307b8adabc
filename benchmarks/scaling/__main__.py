# A worker process cannot import a package's `__main__`, so the work is in a module of its own.
from benchmarks.scaling.measure import main

main()
