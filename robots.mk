# The environment with Gazebo and YARP in it. It takes about 5 GB.
ROBOTS := .robots
ROBOTS_READY := $(ROBOTS)/.ready
YARP_BINDINGS := $(ROBOTS)/lib/python3.11/site-packages/_yarp.so
CONDA_CLIENT ?= $(shell command -v micromamba || command -v mamba || command -v conda || true)

.PHONY: setup-robots setup-yarp demo-gazebo test-robots

setup-robots: $(ROBOTS_READY)

setup-yarp: $(ROBOTS_READY) $(YARP_BINDINGS)

$(ROBOTS)/.created: requirements/robots-conda.txt
	$(if $(CONDA_CLIENT),,$(error Gazebo comes from conda-forge: install micromamba, mamba or conda first))
	rm -rf $(ROBOTS)
	$(CONDA_CLIENT) create --yes --quiet --prefix "$(abspath $(ROBOTS))" --override-channels -c conda-forge --file $<
	touch $@

$(ROBOTS_READY): $(ROBOTS)/.created setup.py $(wildcard requirements/*.txt)
	$(ROBOTS)/bin/python -m pip install --quiet --disable-pip-version-check --root-user-action ignore --no-compile -r requirements/dev.txt -e .
	touch $@

# conda-forge's own yarp-python needs Python 3.13, which the rclpy wheels do not have.
$(YARP_BINDINGS): $(ROBOTS)/.created
	cd $(ROBOTS) && bin/swig -c++ -python -threads -w325,381,389,401,327,473,476,509 -module yarp -Iinclude \
		-outdir lib/python3.11/site-packages -o yarp_wrap.cxx share/yarp/bindings/yarp.i
	cd $(ROBOTS) && bin/x86_64-conda-linux-gnu-g++ -std=c++20 -w -shared -fPIC -DPyInt_AsLong=PyLong_AsLong \
		-Iinclude -Iinclude/python3.11 yarp_wrap.cxx -Llib -Wl,-rpath,'$$ORIGIN/../..' \
		-lYARP_os -lYARP_sig -lYARP_dev -lYARP_init -o lib/python3.11/site-packages/_yarp.so

demo-gazebo: setup-robots
	$(ROBOTS)/bin/mml run reaching --world gazebo --epochs 200

test-robots: setup-yarp
	$(ROBOTS)/bin/python -m mml_bench.stand_ins.isolation $(ROBOTS)/bin/pytest -m robots
