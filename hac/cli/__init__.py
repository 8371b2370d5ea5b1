"""The `hac` program."""

from hac.cli.program import main

__all__ = ["main"]
