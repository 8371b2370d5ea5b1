PYTHON ?= python3
BIN := .venv/bin
# glibc keeps freed memory, since the tests would otherwise spend a twentieth of their time having it
# mapped and cleared again. Each worker imports torch and compiles its own models, hence the cap.
PYTEST := MALLOC_MMAP_THRESHOLD_=1000000000 MALLOC_TRIM_THRESHOLD_=2000000000 \
	$(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist worksteal

# Packages are compiled when first imported, not all at install, so Python has to keep that work.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: train test mypy pytest quick install

train: .venv/.runtime
	$(BIN)/hac train ur5-reacher --layers 3 --until-success 0.95
	$(BIN)/hac test models/ur5-reacher-hac-k3-s0

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(MAKE) --no-print-directory --jobs 2 mypy pytest

# Beside the tests, it uses the time that they spend waiting for Slurm and for child processes.
mypy: .venv/.dev
	nice -n 19 $(BIN)/mypy

pytest: .venv/.dev
	$(PYTEST)

# For everyday work: a third of the time.
quick: .venv/.dev
	$(BIN)/ruff check .
	$(PYTEST) -m "not slow"

install: .venv/.runtime

# torch goes in first, so that nothing else gets to choose its version. On Linux, PyPI's build brings
# gigabytes of CUDA libraries; `make TORCH_INDEX=https://download.pytorch.org/whl/cpu` leaves them out.
.venv/.runtime: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile torch==2.13.0 $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX))
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

.venv/.dev: .venv/.runtime
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@
