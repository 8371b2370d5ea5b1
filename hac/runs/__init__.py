"""Training, evaluating, and the files that a run leaves."""
