"""The arm64 build: other files' tests, run on an emulated machine, and its decoder on real code."""
import os
import subprocess

import pytest

from harness.tools import BUILD, TOOLS, TOP

pytestmark = pytest.mark.soak

# Those that need no peer, no compiler and no second core.
TESTS = {
    "calls": ("hooks_count_exactly_and_change_no_result", "rejit_counts_exactly_again_and_again"),
    "capture": ("each_kind_of_root_is_named_and_a_walk_in_place_finds_the_same",),
    "kinds": ("waits_and_exceptions",),
    "mem": ("the_part_that_grows_is_named",),
    "plugin_callbacks": ("after_attach",),
    "stacks": ("managed_to_native_to_managed",),
    "statics": ("scalars_are_as_the_program_prints_them", "thread_statics",
                "each_instantiation_has_its_own", "collectible_and_emitted_types",
                "the_process_is_left_as_it_was"),
    "threads": ("finds_what_is_stuck",),
}


@pytest.fixture
def built(soak):
    if not soak:
        pytest.skip("emulation takes minutes, so only `make soak` does it")
    subprocess.run(["make", "-C", TOP, "arm64"], check=True)
    subprocess.run([TOP / "scripts/install-arm64-machine"], check=True)


def test_on_an_emulated_machine(built, runtime):
    names = [f"tests/e2e/test_{file}.py::test_{name}[net{runtime.major}]"
             for file, names in TESTS.items() for name in names]
    command = [TOP / "scripts/run-on-arm64", str(runtime.major), "python3", "-m", "pytest", "-v"]
    result = subprocess.run([*command, "--soak", *names], stdout=subprocess.PIPE, text=True,
                            timeout=7200)
    assert result.returncode == 0 and f"{len(names)} passed" in result.stdout, result.stdout


def test_unwind_data_of_the_core_library(built, runtime):
    image, = (TOOLS / "arm64-machine" / runtime.version).rglob("System.Private.CoreLib.dll")
    folder, target = BUILD / "arm64", "stacks_unwind_arm64_test"
    subprocess.run(["cmake", "--build", folder, "--target", target], check=True)
    result = subprocess.run(["ctest", "--test-dir", folder, "-V", "-R", target],
                            env={**os.environ, "DNPROF_ARM64_IMAGE": str(image)},
                            stdout=subprocess.PIPE, text=True)
    assert result.returncode == 0 and "epilogs checked" in result.stdout, result.stdout
