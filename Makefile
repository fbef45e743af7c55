# The front door. CMake does the building; each goal first installs what it needs and lacks.
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory
# End-to-end tests at once. They often wait.
WORKERS ?= $(shell echo $$((2 * $(JOBS))))
# Debian's own, which sees the python3-* packages.
PYTHON ?= /usr/bin/python3
# Picks tests (as pytest's -k does), benchmarks or lints by name.
ONLY ?=
# Leaves out unit tests under qemu-user, by a regular expression.
EXCEPT ?= ^$$
# Picks end-to-end tests by their marks, as pytest's -m does.
MARKS ?=
# `make install` puts its files under $(DESTDIR)$(PREFIX).
PREFIX ?= /usr/local
DESTDIR ?=

.PHONY: all install uninstall demo test unit sanitized unit-clang fuzz e2e soak bench lint dotnet clean
.PHONY: static release arm64-setup arm64 unit-arm64
.NOTPARALLEL:

all:
	@scripts/install-packages build
	@cmake -S . -B build -DDNPROF_WERROR=ON >/dev/null
	@cmake --build build -j $(JOBS)

install uninstall:
	@DESTDIR='$(DESTDIR)' scripts/install --check $@ '$(PREFIX)'
	@$(MAKE) all
	@DESTDIR='$(DESTDIR)' scripts/install $@ '$(PREFIX)'

static: all
	@cmake --build build --target release_parts -j $(JOBS)

release: static arm64
	@scripts/install-packages release
	@rm -rf build/release
	@scripts/package build/release build build/arm64

demo:
	@scripts/install-packages build dotnet demo
	@scripts/install-dotnet --sdk
	@$(MAKE) all
	@scripts/build-dotnet --for-sdk examples/demo
	@examples/demo/run

test: MARKS = not (matrix or arm64)
test: WORKERS = $(shell echo $$((3 * $(JOBS))))
test: unit-clang e2e

unit:
	@scripts/install-packages build unit
	@cmake -S . -B build/unit -DDNPROF_TESTS=ON -DDNPROF_SANITIZE=ON -DDNPROF_WERROR=ON >/dev/null
	@cmake --build build/unit -j $(JOBS)
	@ctest --test-dir build/unit --output-on-failure -j $(JOBS)

# One build by clang serves both the fuzzers and the unit tests.
sanitized:
	@scripts/install-packages build unit fuzz
	@CC=clang cmake -S . -B build/fuzz -DDNPROF_FUZZ=ON -DDNPROF_TESTS=ON -DDNPROF_SANITIZE=ON \
		>/dev/null
	@cmake --build build/fuzz --target fuzzers unit_tests -j $(JOBS)

unit-clang: sanitized
	@ctest --test-dir build/fuzz --output-on-failure -j $(JOBS)

arm64-setup:
	@scripts/install-packages build arm64
	@scripts/install-arm64
	@cmake -S . -B build/arm64 -DCMAKE_TOOLCHAIN_FILE=cmake/arm64.cmake --no-warn-unused-cli \
		-DDNPROF_TESTS=ON -DDNPROF_WERROR=ON >/dev/null

arm64: arm64-setup
	@cmake --build build/arm64 --target release_parts -j $(JOBS)

unit-arm64: arm64-setup
	@cmake --build build/arm64 --target unit_tests -j $(JOBS)
	@ctest --test-dir build/arm64 --output-on-failure -j $(JOBS) -R '$(or $(ONLY),.)' -E '$(EXCEPT)'

fuzz: dotnet sanitized
	@scripts/build-dotnet tests/workloads
	@JOBS=$(JOBS) scripts/fuzz $(ONLY)

e2e: static dotnet node_modules
	@scripts/install-packages load release test
	@$(PYTHON) -m pytest -k '$(ONLY)' -m '$(MARKS)' -n $(WORKERS) --maxprocesses 6 \
		--dist loadfile --durations 10 tests/e2e

soak: static dotnet node_modules $(if $(ONLY),,sanitized)
	@scripts/install-packages load release test
	@scripts/build-dotnet tests/workloads
	@JOBS=$(JOBS) WORKERS=$(WORKERS) PYTHON=$(PYTHON) scripts/soak '$(ONLY)'

bench: all dotnet node_modules
	@scripts/install-packages load test
	@PYTHONPATH=tests/e2e $(PYTHON) -m bench $(ONLY) $(BENCH_FLAGS)

lint: all node_modules
	@scripts/install-packages lint
	@JOBS=$(JOBS) scripts/lint $(ONLY)

dotnet:
	@scripts/install-packages dotnet
	@scripts/install-dotnet

node_modules: package.json package-lock.json
	@scripts/install-packages node
	@echo "Installing the page's linters and test tools with npm"
	@npm ci --no-audit --no-fund --loglevel error
	@touch $@

clean:
	rm -rf build
