PYTHON ?= python3
VENV := .venv
READY := $(VENV)/.ready
JAZZY := .venv-jazzy
KILTED := .venv-kilted
NEWEST := .venv-newest
# Without bytecode, each of the many processes of a test would compile NumPy anew.
unexport PYTHONDONTWRITEBYTECODE
# Live tests mostly wait, so there are more workers than cores.
PARALLEL := --numprocesses $(shell expr $$(nproc) + 2) --maxprocesses 8 --dist worksteal

.PHONY: setup demo test test-jazzy test-kilted test-newest lint docs

setup: $(READY)

$(READY): setup.py $(wildcard requirements/*.txt)
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --no-compile -r requirements/dev.txt -e .
	touch $@

demo: setup
	$(VENV)/bin/mml run config/demo.yaml --beside round-robin

test: setup
	$(VENV)/bin/pytest $(PARALLEL)

# Without a python3.12 that runs, one comes from conda-forge.
$(JAZZY)/.ready: setup.py $(wildcard requirements/*.txt)
	rm -rf $(JAZZY)
	python3.12 -m venv $(JAZZY) || { rm -rf $(JAZZY); $(or $(CONDA_CLIENT),micromamba) create --yes --quiet \
		--prefix "$(abspath $(JAZZY))" --override-channels -c conda-forge python=3.12 pip; }
	$(JAZZY)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile -r requirements/test-jazzy.txt -e .
	touch $@

test-jazzy: $(JAZZY)/.ready
	$(JAZZY)/bin/pytest $(PARALLEL)

$(KILTED)/.ready: setup.py $(wildcard requirements/*.txt)
	$(PYTHON) -m venv --clear $(KILTED)
	$(KILTED)/bin/pip install --quiet --disable-pip-version-check --no-compile -r requirements/test-kilted.txt -e .
	touch $@

test-kilted: $(KILTED)/.ready
	$(KILTED)/bin/pytest $(PARALLEL) test/mml_ros $(addprefix test/mml_manager/,node adapters drafting)

# There are no wheels of ROS for this Python.
$(NEWEST)/.ready: setup.py $(wildcard requirements/*.txt)
	rm -rf $(NEWEST)
	$(or $(CONDA_CLIENT),micromamba) create --yes --quiet --prefix "$(abspath $(NEWEST))" \
		--override-channels -c conda-forge python=3.15 pip
	$(NEWEST)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile -r requirements/test-newest.txt -e .
	touch $@

test-newest: $(NEWEST)/.ready
	$(NEWEST)/bin/pytest $(PARALLEL) \
		$(addprefix test/,mml_core mml_analysis scene_memory perception_modules task_policies stored) \
		$(addprefix test/mml_manager/,gate learners test_*.py drafting/test_twist_mux.py) \
		$(addprefix test/mml_bringup/,scenarios test_environments.py) test/world_bridges/bag/test_bag_formats.py

lint: setup
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

# The pages link to files beside docs/, so the site has the same layout.
docs: setup
	rm -rf build/manual && mkdir -p build/manual
	ln -s $(addprefix ../../,README.md CHANGELOG.md LICENSE docs config examples) build/manual
	$(VENV)/bin/mkdocs build --strict --quiet
	@echo "Manual: $(abspath build/site/index.html)"

-include robots.mk
