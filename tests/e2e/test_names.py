"""Frames of a live process read as C#, with their source lines."""
import pytest

from harness.tools import TOP

pytestmark = pytest.mark.ci_runtimes(8, 10)


def test_names_and_lines(lab, runtime):
    profile = lab.record_cpu(lab.start(runtime, "Names"), 1.5)
    frames = profile.stacks.frames
    assert {
        "Workloads.Names.Plain",
        "Workloads.Names.Cache<System.Int32>.Get",
        "Workloads.Names.Convert<System.Double>",
        "Workloads.Names.Outer.Inner.Nested",
        "Workloads.Names.LoadAsync",
        "Workloads.Names.MakeLambda.lambda",
        "Workloads.Names.WithLocal.Helper",
        "</script><b>",
    } <= frames
    mangled = ("b__", "d__", "g__", "`", "<>c")
    assert not [frame for frame in frames
                if frame.startswith("Workloads.") and any(mark in frame for mark in mangled)]

    source = (TOP / "tests/workloads/Scenarios/Names.cs").read_text().splitlines()
    methods = {method["name"]: method for method in profile.summary["methods"]}
    for name, text in (("Plain", "void Plain()"), ("WithLocal.Helper", "void Helper()")):
        method = methods[f"Workloads.Names.{name}"]
        assert method["file"].endswith("Names.cs")
        assert text in source[method["line"] - 1]


@pytest.mark.parametrize("kind", ["modules", "dynamic-methods"])
def test_a_reused_address_never_keeps_its_old_name(lab, runtime, kind):
    profile = lab.record_cpu(lab.start(runtime, "Reused", kind), 1.5)
    for colour in ("Red", "Blue"):
        stacks = profile.stacks.ending_in(f"Workloads.Colours.{colour}")
        callers = {stack[-2] for stack in stacks.weights}
        assert f"Made.{colour}" in callers and callers <= {f"Made.{colour}", "[unknown]"}
        if "[unknown]" in callers:
            assert any("unloaded" in warning for warning in profile.summary["warnings"])
