# The front door. CMake does the building; each goal first installs what it needs and lacks.
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory
# Debian's own, which sees the python3-* packages.
PYTHON ?= /usr/bin/python3

.PHONY: all unit e2e test dotnet clean
.NOTPARALLEL:

all:
	@scripts/install-packages build
	@cmake -S . -B build -DDNPROF_WERROR=ON >/dev/null
	@cmake --build build -j $(JOBS)

test: unit e2e

unit:
	@scripts/install-packages build unit
	@cmake -S . -B build/unit -DDNPROF_TESTS=ON -DDNPROF_SANITIZE=ON -DDNPROF_WERROR=ON >/dev/null
	@cmake --build build/unit -j $(JOBS)
	@ctest --test-dir build/unit --output-on-failure

# ONLY picks tests by name, as pytest's -k does.
e2e: all dotnet
	@scripts/install-packages load test
	@$(PYTHON) -m pytest -k '$(ONLY)'

dotnet:
	@scripts/install-packages dotnet
	@scripts/install-dotnet

clean:
	rm -rf build
