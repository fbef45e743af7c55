"""Every verb in every shape of deployment, and on other runtimes: it works, or says why not."""
import os
import re
import signal

import pytest

from harness import procfs
from harness.cgroups import MEBIBYTE, MemoryGroup
from harness.lab import AS_NOBODY, NOBODY, dnprof_command, staged_native
from harness.portable import single_file
from harness.process import wait_until
from harness.tools import MAJOR_VERSIONS, Runtime
from shapes import places
from shapes.verbs import BUFFER, KINDS, VERBS, check_all, record
from test_ps import needs_namespaces


def all_but(words, *working):
    return {verb: words for verb in VERBS if verb not in working}


EVENT_PIPE = ("trace", "counters")
READERS = ("mem", "threads", "statics")  # which can read from outside
# Each shape's runtime in CI, and what its verbs say where they cannot work.
SHAPES = {
    places.container: (8, {}),
    places.rootless: (11, {}),
    places.remapped: (10, {}),
    places.sidecar: (10, {}),
    places.sidecar_noexec: (8, all_but("share its PID namespace", "ps", "attach", *EVENT_PIPE)),
    places.confined: (11, {}),
    places.noexec: (8, {}),
    places.read_only: (11, all_but("is read-only; restart it with TMPDIR", *READERS)),
    places.stranger: (10, all_but("it runs as uid 0 and you are uid 65534")),
    places.no_diagnostics: (8, all_but("DOTNET_EnableDiagnostics=0", *READERS)),
    places.no_profiler: (11, all_but("COMPlus_EnableDiagnostics_Profiler=0", *READERS,
                                     *EVENT_PIPE)),
    places.one_file: (None, {}),
    places.native: (None, {**all_but("NativeAOT", *EVENT_PIPE), "mem": "counted as unidentified"}),
    places.native_sidecar: (None, all_but("NativeAOT", "ps", *EVENT_PIPE)),
}
NATIVE = (places.native, places.native_sidecar)  # which take a minute to compile
UNKNOWN_TYPES = dict.fromkeys(("threads", "heap", "objects", "statics"),
                              "how that runtime is laid out")
UNKNOWN_GC = {**UNKNOWN_TYPES, "mem": "the GC heap is counted as unidentified"}
OTHER_RUNTIMES = {6: {**UNKNOWN_GC, "kinds": "live needs .NET 7"},
                  7: {**UNKNOWN_GC, "kinds": "`live` may count garbage"}}


def pytest_generate_tests(metafunc):
    if "shape" in metafunc.fixturenames:
        is_whole = metafunc.config.getoption("--soak")
        metafunc.parametrize("shape, major", [
            pytest.param(shape, major, id=f"{shape.__name__}-net{major}",
                         marks=[pytest.mark.soak_only] if shape in NATIVE else [])
            for shape, (usual, _) in SHAPES.items()
            for major in (MAJOR_VERSIONS if usual and is_whole else [usual or 10])])


@pytest.mark.soak
@needs_namespaces
def test_every_verb(lab, shape, major):
    check_all(shape(lab, Runtime(major)), SHAPES[shape][1])


@needs_namespaces
def test_a_sidecar_tells_its_neighbours_apart(lab, newest):
    scene = places.sidecar(lab, newest)
    as_user = scene.options

    def from_sidecar(*arguments, uid):
        wrapper = [word.replace(str(NOBODY), str(uid)) for word in as_user["wrapper"]]
        return lab.dnprof(*arguments, **{**as_user, "wrapper": wrapper})

    assert "AwaitGate" in from_sidecar("threads", 1, uid=0).stdout
    assert f"uid {NOBODY}, while you are uid 1234" in from_sidecar("threads", 1, uid=1234).stderr
    other = lab.start(newest, "Idle", root=True, wrapper=[*places.after("true", *places.OWN_PIDS),
                                                          *AS_NOBODY])
    assert "give a name" in from_sidecar("threads", 1, uid=NOBODY).stderr
    assert "AwaitGate" in from_sidecar("threads", "Portable", uid=NOBODY).stdout
    watched = from_sidecar("watch", "--when", "rss>1M", "--after", 0, "--count", 1, "--then",
                           "threads", "-o", "spike.json", "Portable", uid=NOBODY)
    assert "AwaitGate" in (lab.folder / "spike.threads.txt").read_text(), watched.stderr
    trace = lab.folder / "cut.nettrace"
    tool = lab.spawn(dnprof_command("record", "-e", "wall", "-o", trace, "Workloads"), **as_user)
    wait_until(lambda: trace.exists() and b"Program.Main" in trace.read_bytes(), "samples")
    os.kill(*procfs.children(other.pid), signal.SIGKILL)
    assert tool.finish().returncode == 3


@needs_namespaces
def test_a_sidecar_does_not_fall_back_to_a_sampler_that_it_cannot_check(lab, newest):
    scene = places.sidecar_noexec(lab, newest)
    refusal = scene.start("record", "-d", "1s").finish()
    assert refusal.returncode == 1 and "--no-agent gives thread time" in refusal.stderr
    assert "share its PID namespace" in refusal.stderr and not refusal.stdout
    asked = scene.start("record", "-d", "1s", "--no-agent", "-e", "wall", *BUFFER).finish()
    assert asked.returncode == 0 and "not CPU time" in asked.stdout, asked
    traced = scene.start("trace", "--duration", "1s", *BUFFER, "-o", "a.nettrace").finish()
    assert traced.returncode == 3 and "leaving out the runtime's sampler" in traced.stderr, traced
    assert "SampleProfiler".encode("utf-16-le") not in (lab.folder / "a.nettrace").read_bytes()


def sidecar_under(group, lab, runtime, variables=""):
    # With the usual budget for generation 0, its own garbage would outgrow the limit.
    return places.sidecar(lab, runtime, f"echo 0 >{group.folder}/cgroup.procs; "
                          f"export DOTNET_GCgen0size=0x100000 {variables}")


@needs_namespaces
def test_a_sidecars_trace_is_guarded_and_fits_the_limit(groups, lab, newest):
    group = groups(MemoryGroup)
    scene = sidecar_under(group, lab, newest)
    group.leave_room(40 * MEBIBYTE)
    tracer = scene.start("trace", "--buffersize", 64, "-o", "a.nettrace")
    wait_until(lambda: "tracing" in tracer.stderr or not tracer.alive, "the trace to start")
    assert any("dnprof-agent-" in name for name in procfs.mapped_files(scene.pid))
    os.killpg(tracer.pid, signal.SIGINT)
    result = tracer.finish()
    assert result.returncode == 0, result.stderr
    assert re.search(r"the buffer had \d MB", result.stderr), result.stderr
    group.leave_room(10 * MEBIBYTE)
    for command in (("trace", "--profile", "gc-collect"), ("counters",)):
        refusal = scene.start(*command, "--duration", "1s").finish()
        assert refusal.returncode == 1 and "can be spared" in refusal.stderr, refusal.stderr
    assert group.kills == 0


@needs_namespaces
def test_a_sidecar_without_the_agent_spares_a_limit_that_it_cannot_see(groups, lab, newest):
    group = groups(MemoryGroup)
    scene = sidecar_under(group, lab, newest, "DOTNET_EnableDiagnostics_Profiler=0")
    group.leave_room(16 * MEBIBYTE)
    for command in (("trace",), ("record", "--no-agent"), ("record", "-e", "alloc")):
        refusal = scene.start(*command, "--duration", "1s").finish()
        assert refusal.returncode == 1 and "--buffersize 32" in refusal.stderr, refusal
    scene.run("trace", "--clrevents", "exception", "--rundown", "false", "--duration", "1s")
    assert group.kills == 0 and scene.target.alive


def enter_as_a_container(group):
    """A script after which the group is all that its controller's usual folder shows."""
    mount = next(folder for folder in group.folder.parents if folder.is_mount())
    return f"echo 0 >{group.folder}/cgroup.procs; mount --bind {group.folder} {mount}"


@needs_namespaces
def test_a_confined_sidecar_does_not_take_its_own_limit_for_the_targets(groups, lab, newest):
    group, own = groups(MemoryGroup), groups(MemoryGroup)
    viewer = places.confined_options(lab)
    viewer["wrapper"] = [*places.after(enter_as_a_container(own)), *viewer["wrapper"]]
    scene = places.start_after(lab, newest, enter_as_a_container(group) +
                               "; export DOTNET_GCgen0size=0x100000", viewer=viewer)
    group.leave_room(10 * MEBIBYTE)
    for command, reason in ((("heap", "--no-agent"), "its cgroup cannot be seen"),
                            (("trace", "--profile", "gc-collect", "-d", 1), "can be spared")):
        refusal = scene.start(*command).finish()
        assert refusal.returncode == 1 and reason in refusal.stderr, refusal
    assert group.kills == 0


@needs_namespaces
def test_a_snapshot_does_not_fork_under_a_limit_that_it_cannot_see(groups, lab, newest):
    """As from a privileged container that has a cgroup namespace, of a service on its host."""
    parent = groups(MemoryGroup)
    group, own = groups(MemoryGroup, parent), groups(MemoryGroup, parent)
    target = lab.start(newest, "Idle", **group.inside)
    result = lab.dnprof("heap", "--max-pause", "60s", target.pid, root=True,
                        wrapper=[*own.wrapper, "unshare", "--cgroup"])
    assert result.returncode == 0 and "its cgroup cannot be seen" in result.stderr, result
    assert "a walk in place" in result.stderr


@needs_namespaces
def test_a_single_file_seen_from_a_sidecar(lab, newest):
    check_all(places.one_file_sidecar(lab, newest), {}, ("mem", "heap"))


def test_a_single_file_that_is_not_dumpable(lab):
    closed = f"LD_PRELOAD={staged_native('not_dumpable.so')}"
    scene = places.start(lab, ["env", closed, single_file()])
    waiter, = (one for one in scene.ask("threads")["threads"] if one["name"] == "waiter")
    assert waiter["lock"]["owner"] == scene.pid
    check_all(scene, {}, ["heap"])


@needs_namespaces
def test_the_runtimes_dump_is_refused_where_the_memory_limit_is_hidden(lab, newest):
    scene = places.confined(lab, newest)
    group = lab.folder / "cgroup"
    group.write_text("0::/../neighbour\n")
    wrapper = [*places.after(f"mount --bind {group} /proc/{scene.pid}/cgroup"),
               *scene.options["wrapper"]]
    result = lab.dnprof("heap", "--no-agent", scene.pid, **{**scene.options, "wrapper": wrapper})
    assert result.returncode == 1 and "fits under its memory limit" in result.stderr, result


@pytest.mark.parametrize("major", OTHER_RUNTIMES, ids=lambda major: f"net{major}")
def test_other_runtimes(lab, major):
    scene = places.plain(lab, Runtime(major))
    if "kinds" in OTHER_RUNTIMES[major]:
        record(scene, *(kind for kind in KINDS if kind != "live"))
    assert "Portable.Program.AwaitGate" in scene.start("threads").finish().stdout
    check_all(scene, OTHER_RUNTIMES[major])
