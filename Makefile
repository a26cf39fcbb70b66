PYTHON ?= python3
VENV ?= .venv
# Most tests wait more than they compute, so two cores can serve this many at once.
JOBS ?= 4
A53_RIG ?= .tools/a53
BOOT_ROOT ?= .tools/boot
ROS_PYTHON ?= python3.11
ROS_VENV ?= .tools/ros
# setuptools gives every editable install a notice of ten lines.
INSTALL_EDITABLE = PYTHONWARNINGS='ignore:Editable installation' $(VENV)/bin/python -m pip install --quiet --editable

.PHONY: demo test test-install test-libedgetpu test-ros test-arm test-boot count-arm lint soak figures figures-teach

demo: $(VENV)/installed
	$(VENV)/bin/coralseg-run --demo --frames 90 --output demo.mp4
	@echo "Wrote demo.mp4. To watch it live: $(VENV)/bin/coralseg-run --demo"

test: $(VENV)/installed-test
	$(VENV)/bin/python -m pytest -n $(JOBS) --dist worksteal $(ARGS)

test-install: $(VENV)/installed-test
	$(VENV)/bin/python -m pytest -m builds $(ARGS)

test-libedgetpu: $(VENV)/installed-test
	$(VENV)/bin/python -m pytest tests/libedgetpu/*_checks.py $(ARGS)

test-ros:
	$(MAKE) $(ROS_VENV)/installed-test PYTHON=$(ROS_PYTHON) VENV=$(ROS_VENV)
	$(ROS_VENV)/bin/python -m pip install --quiet --requirement tests/ros2/requirements.txt
	$(ROS_VENV)/bin/python -m pytest tests/ros2/*_checks.py $(ARGS)

test-arm:
	tests/a53/setup.sh $(A53_RIG) .
	tests/a53/run.sh $(A53_RIG) $(ARGS)

count-arm: $(VENV)/installed-test
	tests/a53/setup.sh $(A53_RIG) .
	benchmarks/count.sh $(A53_RIG)
	PYTHONPATH=tests $(VENV)/bin/python benchmarks/whole_run.py memory

test-boot: $(VENV)/installed-test
	tests/boot/setup.sh $(BOOT_ROOT)
	BOOT_ROOT=$(abspath $(BOOT_ROOT)) $(VENV)/bin/python -m pytest -v --exitfirst tests/boot/life_cycle.py $(ARGS)

lint: $(VENV)/installed-lint $(VENV)/installed-test
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

soak: $(VENV)/installed-test
	PYTHONPATH=tests $(VENV)/bin/python benchmarks/soak.py
	PYTHONPATH=tests $(VENV)/bin/python benchmarks/soak_wall.py

figures: $(VENV)/installed-test
	PYTHONPATH=tests $(VENV)/bin/python benchmarks/figures.py $(ARGS)
	$(if $(ARGS),,PYTHONPATH=tests $(VENV)/bin/python benchmarks/whole_run.py)

figures-teach: $(VENV)/installed-test
	PYTHONPATH=tests $(VENV)/bin/python benchmarks/teach_figures.py $(ARGS)

# An editable install follows the Python files by itself, but not these.
$(VENV)/installed: pyproject.toml $(wildcard setup.py $(addprefix coralseg_runtime/,*.[ch] */*.[ch] */*/*.[ch]))
	test -e $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet 'pip>=24; python_version > "3.7"' 'pip==24.0; python_version == "3.7"'
	$(INSTALL_EDITABLE) .
	touch $@

$(VENV)/installed-%: $(VENV)/installed
	$(INSTALL_EDITABLE) '.[$*]'
	touch $@
