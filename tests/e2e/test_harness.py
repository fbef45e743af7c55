"""The harness really gives tests the runtime and the user that they ask for."""
from pathlib import Path


def test_workload_runs_unprivileged_on_the_chosen_runtime(lab, runtime):
    target = lab.start(runtime, "Idle")
    process = Path(f"/proc/{target.pid}")
    assert f"{runtime.folder}/libcoreclr.so" in (process / "maps").read_text()
    assert "\nUid:\t0\t" not in (process / "status").read_text()
    assert target.finish().returncode == 0
