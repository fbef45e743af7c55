# What each phase of .ci/run waits for. A phase's output is printed in one piece when it ends.
.SILENT:
.PHONY: crowd packages build dotnet projects node lint sanitized unit fuzz e2e arm64 release quiet

PHASE = scripts/phase $@
# Two phases must not make the same thing at once, so these are left to their own.
MADE = make --old-file=all --old-file=dotnet --old-file=node_modules --old-file=sanitized \
	--old-file=static --old-file=arm64 --old-file=arm64-setup
# The end-to-end tests take longest and often wait. Work with no time-outs fills the gaps.
FILLER = $(PHASE) nice -n 19
CORES := $(or $(JOBS),$(shell nproc))

crowd: e2e lint unit fuzz release

packages:
	$(PHASE) scripts/install-packages build arm64 release ci unit fuzz dotnet load node test lint
build: packages
	CMAKE_GENERATOR=Ninja $(PHASE) make static
dotnet: packages
	$(PHASE) make dotnet
projects: dotnet
	$(PHASE) scripts/build-dotnet tests/workloads
node: packages
	$(PHASE) make node_modules
sanitized: packages
	CMAKE_GENERATOR=Ninja $(FILLER) make sanitized
lint: build node
	$(FILLER) $(MADE) lint
unit: sanitized
	$(PHASE) $(MADE) unit-clang
fuzz: sanitized projects
	$(PHASE) $(MADE) fuzz
e2e: build projects node
	$(PHASE) $(MADE) e2e MARKS='not quiet and not arm64' JOBS=$$((2 * $(CORES)))
# One cross-build serves the unit tests under qemu-user and the release. Those left out only go
# through much data.
arm64: packages
	CMAKE_GENERATOR=Ninja $(FILLER) make arm64 unit-arm64 EXCEPT='public_traces|round_trip|dominators'
release: arm64 build projects node
	$(PHASE) $(MADE) release e2e MARKS=arm64 JOBS=0

# .ci/run starts it when all the others have ended.
quiet:
	$(PHASE) $(MADE) e2e MARKS=quiet JOBS=0
