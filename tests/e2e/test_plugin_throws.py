"""Hearing of throws safely, and the refusal of the mask that can crash .NET 9 and later."""
import pytest

from harness.plugins import UNSAFE, Witness, always_on, listed, plugin
from harness.process import wait_until
from harness.tools import Runtime
from test_no_harm import assert_still_working
from test_plugin_services import end, example

REFUSAL = "its mask (exceptions) can crash .NET 9 and later"


@pytest.mark.soak
@pytest.mark.parametrize("major", [9, 10])
def test_the_logger_is_safe_amid_collections(lab, major, soak):
    target = lab.start(Runtime(major), "Filtering", env={"DOTNET_TieredCompilation": "0"})
    walker = Witness(lab, "walker", "THROWS")
    recorder = lab.start_collecting(target, lab.folder / "thrown.nettrace", "-e", "plugin",
                                    "--plugin", example("exception_logger"),
                                    "--plugin", walker.option)
    before = target.report()["caught"]
    target.await_cpu(30 if soak else 1)
    wait_until(lambda: target.report()["caught"] > before + 100, "exceptions")
    caught = target.report()["caught"] - before
    said = end(recorder)
    assert_still_working(target)
    assert "Workloads.Filtering.ThrowAndCatch" in said.stdout + said.stderr
    assert walker.counts["thrown"] >= caught - 4  # each thread may have had one under way


def test_the_exception_callbacks_need_consent_from_9_on(lab, runtime):
    witness = Witness(lab, "risky", "EXCEPTIONS")
    target = lab.start(runtime, "Witnessed", env=always_on(lab, "--plugin", witness.option))
    if runtime.major == 8:
        assert listed(lab, target)["risky"]["state"] == "loaded"
        return
    assert REFUSAL in listed(lab, target)["risky"]["reason"]
    for words in (("plugin", "load"), ("record", "-d", "1", "--plugin")):
        result = lab.dnprof(*words, witness.option, target.pid)
        assert result.returncode == 1 and REFUSAL in result.stderr and UNSAFE in result.stderr
    plugin(lab, "load", UNSAFE, witness.option, target.pid)
    # The consent is for that plug-in alone.
    other = Witness(lab, "other", "EXCEPTIONS")
    assert REFUSAL in plugin(lab, "load", other.option, target.pid, status=1)


def test_recordings_come_and_go_and_no_throw_is_missed_or_doubled(lab, runtime):
    target = lab.start(runtime, "Served")
    witness = Witness(lab, "counter", "THROWS")
    plugin(lab, "load", witness.option, target.pid)
    trace = lab.folder / "thrown.nettrace"
    recorder = lab.start_collecting(target, trace, "-e", "alloc,exception")
    throws = target.report()["throws"]
    end(recorder)
    target.report()
    plugin(lab, "unload", "counter", target.pid)
    assert witness.counts["thrown"] == 2 * throws
    assert {one.split("|")[1] for one in witness.heard("thrown") if one.startswith("Fault")} == {""}
    report = lab.dnprof("report", "-e", "exception", "--format", "collapsed", trace)
    assert sum(int(line.split()[-1]) for line in report.stdout.splitlines()) == throws
