# What each phase of .ci/run waits for. A phase's output is printed in one piece when it ends.
.SILENT:
.PHONY: crowd packages build dotnet projects node lint sanitized unit fuzz e2e quiet

PHASE = scripts/phase $@
# Two phases must not make the same thing at once, so these are left to their own.
MADE = make --old-file=all --old-file=dotnet --old-file=node_modules --old-file=sanitized
# The end-to-end tests take longest and often wait. Work with no time-outs fills the gaps.
FILLER = $(PHASE) nice -n 19
CORES := $(or $(JOBS),$(shell nproc))

crowd: e2e lint unit fuzz

packages:
	$(PHASE) scripts/install-packages build ci unit fuzz dotnet load node test lint
build: packages
	CMAKE_GENERATOR=Ninja $(PHASE) make all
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
	$(PHASE) $(MADE) e2e MARKS='not quiet' JOBS=$$((2 * $(CORES)))

# .ci/run starts it when all the others have ended.
quiet:
	$(PHASE) $(MADE) e2e MARKS=quiet JOBS=0
