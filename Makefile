PYTHON ?= python$(shell cat .python-version)
BIN = .venv/bin
INSTALL = $(BIN)/pip install -c constraints.txt

.PHONY: install demo test test-unit lint docs

install: .venv/installed .venv/pybullet

demo: install
	$(BIN)/worldmodel demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

test-unit: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest tests/unit

docs: .venv/installed
	$(BIN)/python docs/generate.py

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/made: .python-version
	$(PYTHON) -m venv --clear .venv
	touch $@

# pybullet is compiled from source, which takes minutes. With make -j, other targets run meanwhile.
.venv/pybullet: .venv/made constraints.txt
	nice $(INSTALL) --no-deps pybullet
	touch $@

# The second line's packages declare requirements that cannot be met or are not needed. The last two are for tests.
.venv/installed: .venv/made pyproject.toml constraints.txt
	$(INSTALL) -e ".[train,sb3,video,evaluate,hub,play,minari,robosuite,vizdoom,ray,dev]"
	$(INSTALL) --no-deps causal-world==1.2 robosuite==1.5.2 robomimic==0.3.0 stable-worldmodel==0.1.1
	touch $@
