# The environment with Gazebo in it. It takes about 4 GB.
ROBOTS := .robots
ROBOTS_READY := $(ROBOTS)/.ready
CONDA_CLIENT ?= $(shell command -v micromamba || command -v mamba || command -v conda || true)

.PHONY: setup-robots demo-gazebo test-robots

setup-robots: $(ROBOTS_READY)

$(ROBOTS)/.created: requirements/robots-conda.txt
	$(if $(CONDA_CLIENT),,$(error Gazebo comes from conda-forge: install micromamba, mamba or conda first))
	rm -rf $(ROBOTS)
	$(CONDA_CLIENT) create --yes --quiet --prefix "$(CURDIR)/$(ROBOTS)" --override-channels -c conda-forge --file $<
	touch $@

$(ROBOTS_READY): $(ROBOTS)/.created setup.py $(wildcard requirements/*.txt)
	$(ROBOTS)/bin/python -m pip install --quiet --disable-pip-version-check --root-user-action ignore --no-compile -r requirements/dev.txt -e .
	touch $@

demo-gazebo: setup-robots
	$(ROBOTS)/bin/mml run reaching --world gazebo

test-robots: setup-robots
	$(ROBOTS)/bin/pytest -m robots
