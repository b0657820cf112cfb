PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint benchmark check-install system-libraries

demo: .venv/runtime-installed
	$(BIN)/growth-assessment demo -o out/demo

test: .venv/installed system-libraries
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed system-libraries
	$(BIN)/python Benchmarks/compare_speed.py ../shared/data --accuracy
	$(BIN)/python Benchmarks/accuracy.py ../shared/data out/accuracy
	$(BIN)/python Benchmarks/templates.py ../shared/data out/templates
	$(BIN)/python Benchmarks/knowledge_sets.py ../shared/data out/knowledge-sets
	$(BIN)/python Benchmarks/fine_tuning.py ../shared/data out/fine-tuning
	$(BIN)/python Benchmarks/change.py ../shared/data out/change
	$(BIN)/python Benchmarks/anatomy.py ../shared/data
	$(BIN)/python Benchmarks/ruler.py ../shared/data
	$(BIN)/python Benchmarks/derived_film.py ../shared/data
	$(BIN)/python Benchmarks/speed.py ../shared/data
	$(BIN)/python Benchmarks/canines.py ../shared/data out/accuracy/canine-scans
	$(BIN)/python Benchmarks/canines_in_real_jaws.py ../shared/data/cbct/toothfairy3 out/real-jaws
	$(BIN)/python Benchmarks/localizer.py ../shared/data/cbct
	$(BIN)/python Benchmarks/canine_planning.py out/canine-planning
	$(BIN)/python Benchmarks/suture.py ../shared/data out/suture
	$(BIN)/python Benchmarks/scan_speed.py ../shared/data
	$(BIN)/python Benchmarks/assess_speed.py ../shared/data
	$(BIN)/python Benchmarks/panel_actions.py ../shared/data/isbi2015/images/001.jpg ../shared/data/cbct/head-cbct.nii.gz

check-install: .venv/installed
	$(BIN)/python Tools/check_install.py

# The tested versions of the runtime dependencies: no torch and no development tools.
.venv/runtime-installed: requirements-dev.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c requirements-dev.txt -e .
	touch $@

.venv/installed: requirements-dev.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements-dev.txt -e '.[train]'
	touch $@ .venv/runtime-installed

# The tests draw with Qt and OpenGL, without a screen, and check DICOM files with dicom3tools and DCMTK.
LIBRARIES := libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri libxkbcommon0 libdbus-1-3 \
	libfontconfig1 fonts-dejavu-core libglib2.0-0 dicom3tools dcmtk

system-libraries:
	@if ! command -v dpkg >/dev/null; then \
		echo "The tests need this system's equivalents of: $(LIBRARIES)"; \
	elif ! dpkg -s $(LIBRARIES) >/dev/null 2>&1; then \
		if [ "$$(id -u)" = 0 ]; then apt-get update -qq && apt-get install -y -qq $(LIBRARIES); \
		else echo "For the tests of panels and of DICOM output, run: sudo apt-get install $(LIBRARIES)"; fi; \
	fi
