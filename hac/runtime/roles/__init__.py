"""One file for each part that a thing can play in a task. `role.py` lists what each may add."""
