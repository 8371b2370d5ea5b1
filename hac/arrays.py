"""Names for the array types that every part passes around."""

from typing import Any

import numpy.typing as npt

Array = npt.NDArray[Any]

# Rows stored by column: every array has the same length along its first axis.
Columns = dict[str, Array]
