"""The `hac` program, for a checkout: `python run.py train ur5-reacher`."""

import sys

from hac.cli import main

if __name__ == "__main__":
    sys.exit(main())
