VENV := .venv
# uv provides the Python of .python-version. Where uv is missing, any python3 installs it.
UV := $(or $(shell command -v uv),.uv/bin/uv)
# The stages run as `python -m`, so the environment must come first on the path.
RUN := PATH="$(CURDIR)/$(VENV)/bin:$$PATH:$(CURDIR)/.uv/bin"
unexport PYTHONDONTWRITEBYTECODE
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
APT := $(SUDO) apt-get update -qq && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends
# Collects only the files with the marker. The reverse order starts the slow system tests first.
test-marker = pytest -n 2 --dist worksteal -m $1 \
	$$(grep -rl --include='*.py' pytest.mark.$1 tests | sort -r)

.PHONY: install demo params test test-cluster test-gpu test-browser test-install bench

install: $(UV)
	$(UV) sync --quiet --frozen

.uv/bin/uv:
	python3 -m venv .uv
	.uv/bin/pip install --quiet --only-binary :all: uv

demo: install
	$(RUN) snakemake --cores all

# This repository's params.yaml is what `ups init` writes for the digits.
params: install
	$(RUN) python -m ups.project.params_file

test: install
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) lint-imports --no-cache
	$(RUN) mypy
	$(RUN) pytest -n 2

test-cluster: install
	command -v sbatch || { $(APT) slurm-wlm munge iproute2; }
	$(RUN) $(call test-marker,cluster)

# Without a CUDA device every test is skipped, and -rs prints that reason.
test-gpu: install
	$(RUN) pytest -rs tests/gpu

test-browser: install
	command -v chromium || { $(APT) chromium; }
	$(RUN) $(call test-marker,browser)

test-install: install
	$(RUN) $(call test-marker,install)

bench: install
	$(RUN) python -m benchmarks.speed $(CASES)
