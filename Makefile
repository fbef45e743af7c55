# The front door; CMake does the building.
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

.PHONY: all unit clean

all:
	@cmake -S . -B build -DDNPROF_WERROR=ON >/dev/null
	@cmake --build build -j $(JOBS)

unit:
	@cmake -S . -B build/unit -DDNPROF_TESTS=ON -DDNPROF_SANITIZE=ON -DDNPROF_WERROR=ON >/dev/null
	@cmake --build build/unit -j $(JOBS)
	@ctest --test-dir build/unit --output-on-failure

clean:
	rm -rf build
