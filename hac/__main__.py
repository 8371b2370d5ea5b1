"""`python -m hac`."""

import sys

from hac.cli import main

sys.exit(main())
