"""`python -m newtoncg`, which is how `torchrun` starts the command line."""

from newtoncg.cli.main import main

if __name__ == "__main__":
    main()
