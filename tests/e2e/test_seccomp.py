"""A seccomp filter may kill the target for the agent's calls, such as a snapshot's clone."""
import os
import platform

import pytest

from harness import procfs
from harness.footprint import Footprint
from harness.lab import AS_NOBODY, staged_native

pytestmark = [pytest.mark.matrix, pytest.mark.ci_runtimes(10)]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
ROUTES = ((), ("--in-place", "--max-pause", "60s"))


def under(*filters):
    return [word for how in filters for word in (staged_native("no_children"), how)]


def start_container(lab, runtime, filters, *scenario):
    """Also returns the command that enters it."""
    target = lab.start(runtime, *scenario, root=True, wrapper=[
        "unshare", "--pid", "--fork", "--mount-proc", *AS_NOBODY, *filters])
    pid, = procfs.children(target.pid)
    return target, ["nsenter", "--target", str(pid), "--pid", "--mount", "--wd", *AS_NOBODY]


def assert_outcome(lab, target, refusal, pid=None, **options):
    for route in ROUTES:
        result = lab.dnprof("heap", "--no-report", *route, pid or target.pid, **options)
        assert result.returncode == bool(refusal) and refusal in result.stderr, result.stderr
    target.report()


@pytest.mark.parametrize("filters, refusal", [
    (["process"], "may kill"), (["trap"], "may kill"), (["spare,container", "process"], "may kill"),
    (["thread,container"], "forbids"), (["spare,container"], ""),
    (["spare,container,locks"], "")])
def test_a_filter_that_cannot_be_read(lab, runtime, filters, refusal):
    target = lab.start(runtime, "Garbage", wrapper=under(*filters))
    footprint = Footprint(target, lab.temporary)
    assert_outcome(lab, target, refusal, wrapper=under("spare"))
    footprint.assert_restored()


@pytest.mark.skipif(tuple(map(int, platform.libc_ver()[1].split("."))) <
                    ((2, 34) if platform.machine() == "x86_64" else (2, 39)),
                    reason="this glibc does not use clone3")
def test_a_filter_that_allows_threads_by_clone3(lab, runtime):
    target = lab.start(runtime, "Garbage", wrapper=under("clone3"))
    assert_outcome(lab, target, "", wrapper=under("spare"))


@needs_root
@pytest.mark.parametrize("filters, refusal", [
    (["container"], "kills for"), (["spare", "trap", "spare"], "kills for"),
    (["spare", "spare"], ""), (["spare,restarts"], "")])
def test_root_reads_the_filter(lab, newest, filters, refusal):
    target = lab.start(newest, "Garbage", wrapper=under(*filters))
    assert_outcome(lab, target, refusal, root=True)


@needs_root
@pytest.mark.parametrize("how, refusal", [("spare", ""), ("process", "may kill")])
def test_dnprof_tries_the_filter_of_its_own_container(lab, newest, how, refusal):
    """The second target has added a filter to its container's."""
    added = under(how) if refusal else []
    target, enter = start_container(lab, newest, [*under("spare"), *added], "Garbage")
    assert_outcome(lab, target, refusal, 1, root=True, wrapper=[*enter, *under("spare")])


@needs_root
@pytest.mark.parametrize("place", ["host", "container"])
def test_the_agent_stays_out_if_the_filter_kills_for_its_calls(lab, runtime, place):
    if place == "host":
        target = lab.start(runtime, "Chores", "Dispatch", wrapper=under("spare", "spare,timers"))
        pid, wrapper = target.pid, []
    else:
        target, enter = start_container(lab, runtime, under("spare,timers"), "Chores", "Dispatch")
        pid, wrapper = 1, [*enter, *under("spare,timers")]
    result = lab.dnprof("record", "-d", 1, pid, root=True, wrapper=wrapper)
    assert "kills for `timer_create`" in result.stderr and target.alive, result
    if place == "host":
        assert result.returncode == 3 and "eventpipe engine" in result.stdout
    else:  # the relay has timers too
        assert result.returncode == 1 and "filter forbids the process that" in result.stderr, result
    target.report()
