"""The benchmarks, a folder each. README.md lists the commands that run them."""
