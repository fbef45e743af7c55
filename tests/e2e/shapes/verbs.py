"""One check for each verb that takes a target. The answers are those of the program's source."""
import json
import os
import shutil
import signal
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Mapping, Optional, Sequence

from harness import procfs
from harness.lab import Lab, dnprof_command, staged_native
from harness.process import Process, Result, wait_until

CLSID = "{1a7e0123-4567-89ab-cdef-0123456789ab}"
WORK = "Portable.Program.Work"
BUFFER = ("--buffersize", 32)  # a rundown needs one where the memory limit cannot be seen
# A frame that each must show.
KINDS = {"cpu": WORK, "wall": "AwaitGate", "alloc": "Hoard", "live": "Hoard", "lock": "Contend",
         "exception": "InvalidTimeZoneException"}


class Refused(Exception):
    """dnprof has failed or fallen back, and said this."""


@dataclass
class Scene:
    """A running target, and the place from which dnprof looks at it."""
    lab: Lab
    target: Process
    pid: int  # as the test sees it
    options: Mapping[str, Any] = field(default_factory=dict)  # for Lab.spawn, to run dnprof
    is_outside: bool = False  # of dnprof's PID namespace
    shows_limit: bool = True  # to dnprof, or to an agent that can load

    def shown(self, tid: int) -> int:
        """The id that a user of dnprof has for a process or thread."""
        ids = Path(f"/proc/{tid}/status").read_text().partition("NSpid:")[2].split("\n")[0].split()
        return int(ids[-1 if self.is_outside else 0])

    def tid(self, name: str) -> int:
        tid, = (int(path.parent.name) for path in Path(f"/proc/{self.pid}/task").glob("*/comm")
                if procfs.thread_name(path.parent) == name)
        return self.shown(tid)

    def start(self, *arguments: object) -> Process:
        return self.lab.spawn(dnprof_command(*arguments, self.shown(self.pid)), **self.options)

    def run(self, *arguments: object) -> Result:
        return finish(self.start(*arguments))

    def ask(self, *arguments: object) -> Any:
        return json.loads(self.run(*arguments, "--format", "json").stdout)

    def watch(self, has_begun: Callable[[Process], object], *arguments: object,
              has_seen: Callable[[Process], object] = bool) -> Result:
        """Runs a verb while the target works for a fixed amount of CPU time."""
        tool = self.start(*arguments)
        wait_until(lambda: not tool.alive or has_begun(tool), f"{arguments[0]} to begin")
        if tool.alive:
            goal = procfs.named_threads_cpu_ns(self.pid, "worker") + 120e6
            self.target.report("work")
            wait_until(lambda: procfs.named_threads_cpu_ns(self.pid, "worker") > goal, "work")
            wait_until(lambda: has_seen(tool), f"{arguments[0]} to show the work")
            self.target.report()
            os.killpg(tool.pid, signal.SIGINT)
        return finish(tool)


def finish(tool: Process) -> Result:
    return check_status(tool.finish())


def check_status(result: Result) -> Result:
    if result.returncode in (1, 3):
        raise Refused(result.stderr)
    assert result.returncode == 0, result
    return result


def check_ps(scene: Scene) -> None:
    listing = scene.lab.dnprof("ps", "--format", "json", **scene.options)
    entry, = (one for one in json.loads(listing.stdout)["processes"]
              if one["pid"] == scene.shown(scene.pid))
    assert entry["name"] in ("Portable", "Single.File", "Native.Events", "Native")
    if not entry["attachable"]:
        raise Refused(entry["reason"])


def record(scene: Scene, *kinds: str) -> None:
    trace = scene.lab.folder / f"{'-'.join(kinds)}.nettrace"
    result = scene.watch(lambda _: trace.exists(), "record", "-e", ",".join(kinds), "-o", trace)
    if "falling back" in result.stderr:
        assert "not CPU time" in result.stdout
        raise Refused(result.stderr)
    trace.chmod(0o644)
    for kind in kinds:
        report = scene.lab.dnprof("report", trace, "-e", kind, "--format", "collapsed")
        assert KINDS[kind] in report.stdout, (kind, report)
    summary = json.loads(scene.lab.dnprof("report", trace, "--format", "json").stdout)
    assert summary["pid"] == scene.shown(scene.pid)
    assert {one["name"]: one["tid"] for one in summary["threads"]}["worker"] == scene.tid("worker")


def check_record(scene: Scene) -> None:
    record(scene, "cpu")


def check_kinds(scene: Scene) -> None:
    record(scene, *KINDS)


def check_requests(scene: Scene) -> None:
    """The program is no server."""
    answer = scene.ask("requests", "-d", "200ms")
    assert (answer["pid"], answer["requests"], answer["routes"]) == (scene.shown(scene.pid), 0, [])


def check_diagnose(scene: Scene) -> None:
    answer = scene.ask("diagnose", "-d", "300ms")
    assert answer["pid"] == scene.shown(scene.pid)
    judged = answer["checked"] + [finding["kind"] for finding in answer["findings"]]
    assert "exceptions" in judged, answer


def check_watch(scene: Scene) -> None:
    path = scene.lab.folder / "spike.json"
    scene.watch(lambda tool: ": trigger " in tool.stderr, "watch", "--when", "rss>1M", "--after",
                "10m", "--then", "threads", "-o", path)
    summary = json.loads(path.read_text())
    assert (summary["pid"], summary["trigger"]["condition"]) == (scene.shown(scene.pid), "rss>1M")
    assert WORK in {one["name"] for one in summary["methods"]}
    assert {one["name"]: one["tid"] for one in summary["threads"]}["worker"] == scene.tid("worker")
    assert "AwaitGate" in path.with_suffix(".threads.txt").read_text()


def check_top(scene: Scene) -> None:
    def shows(text: str) -> Callable[[Process], bool]:
        return lambda tool: any(text in line for line in iter(tool.read_line, None))

    def has_begun(tool: Process) -> bool:
        try:
            return shows(f"pid {scene.shown(scene.pid)} ")(tool)
        except EOFError:
            return False

    scene.watch(has_begun, "top", "-d", 60, "--refresh-interval", "250ms", "--sort", "total",
                has_seen=shows(WORK))


def check_trace(scene: Scene) -> None:
    trace = scene.lab.folder / "trace.nettrace"
    scene.watch(lambda _: trace.exists(), "trace", "--clrevents", "exception", "-o", trace,
                *(() if scene.shows_limit else BUFFER))
    trace.chmod(0o644)
    assert "InvalidTimeZoneException" in scene.lab.dnprof("events", trace).stdout


def check_counters(scene: Scene) -> None:
    readings = scene.lab.folder / "counters.csv"
    tool = scene.start("counters", "-i", "100ms", "-o", readings)
    wait_until(lambda: not tool.alive or
               readings.exists() and "working" in readings.read_text().lower(), "a reading")
    if tool.alive:
        os.killpg(tool.pid, signal.SIGINT)
    finish(tool)


def check_threads(scene: Scene) -> None:
    results = []

    def finds_all_at_rest() -> bool:
        """From outside, the worker has no stack in the moments in which it runs."""
        results.append(scene.start("threads", "--format", "json").finish())
        return not all(words in results[-1].stderr
                       for words in ("reading from outside", "running threads have no stacks"))

    wait_until(finds_all_at_rest, "the worker to rest")
    result = check_status(results[-1])
    waiter, = (one for one in json.loads(result.stdout)["threads"] if one["name"] == "waiter")
    assert waiter["tid"] == scene.tid("waiter")
    assert "Portable.Program.AwaitGate" in waiter["stack"]
    assert waiter["lock"]["owner"] == scene.shown(scene.pid)


def check_mem(scene: Scene) -> None:
    answer = scene.ask("mem")
    resident = int(procfs.status(scene.pid, "VmRSS")) * 1024
    assert resident / 2 < answer["rss_bytes"] < resident * 2
    if answer["warnings"]:
        raise Refused(" ".join(answer["warnings"]))


def check_heap(scene: Scene) -> None:
    answer = scene.ask("heap")
    assert {one["name"]: one["count"] for one in answer["types"]}["Portable.Parcel"] == 123
    assert any("Program.Kept" in str(one["path"]) for one in answer["retainers"])


def check_objects(scene: Scene) -> None:
    answer = scene.ask("objects", "--type", "Parcel", "--limit", 1)
    assert answer["total"] == 123
    assert answer["objects"][0]["fields"] == [
        {"field": "Contents", "field_type": "System.Byte[]",
         "value": {"type": "System.Byte[]", "count": 20_000}}]


def check_statics(scene: Scene) -> None:
    rows = scene.ask("statics", "--type", "Portable.Program")["statics"]
    found = {(one["field"], one.get("tid")): one["value"] for one in rows}
    assert (found["Answer", None], found["PerThread", scene.tid("worker")]) == (42, 7), rows


def check_plugin(scene: Scene) -> None:
    scene.run("plugin", "load", staged_native("quirk.so"))
    wait_until((scene.lab.folder / "heard").exists, "the plug-in to hear of an exception")
    assert [one["name"] for one in scene.ask("plugin", "list")["plugins"]] == ["quirk"]
    scene.run("plugin", "unload", "quirk")


def open_sockets(pid: int) -> str:
    """Its lines of the kernel's table, which has their paths."""
    inodes = {name[len("socket:["):-1] for _, name in procfs.descriptors(pid)}
    lines = Path(f"/proc/{pid}/net/unix").read_text().splitlines()
    return "".join(line for line in lines if line.split()[6] in inodes)


def check_attach(scene: Scene) -> None:
    wait_until(lambda: "/dnprof-" not in open_sockets(scene.pid), "the agent to leave")
    library = str(shutil.copy(staged_native("late.so"), scene.lab.folder))
    scene.run("attach", "--clsid", CLSID, "--path", library, "--client-data", "detach")
    assert "late: 6 bytes" in scene.target.stderr
    wait_until(lambda: library not in procfs.mapped_files(scene.pid), "the profiler to detach")


def check_calls(scene: Scene) -> None:
    result = scene.watch(lambda tool: "Ctrl-C" in tool.stderr, "calls", "--main-slot", "--method",
                         "Portable.Program.Hoard", "--format", "json")
    assert {one["method"]: one["calls"] for one in json.loads(result.stdout)["methods"]} == {
        "Portable.Program.Hoard": 1, "Portable.Program.Hoard.lambda": 40}


# `calls` keeps the main profiler slot, which `attach` needs.
VERBS = {check.__name__.removeprefix("check_"): check
         for check in (check_ps, check_record, check_kinds, check_watch, check_top, check_trace,
                       check_counters, check_threads, check_mem, check_heap, check_statics,
                       check_objects, check_requests, check_plugin, check_attach,
                       check_diagnose, check_calls)}


def check_all(scene: Scene, refusals: Mapping[str, Optional[str]],
              verbs: Sequence[str] = tuple(VERBS)) -> None:
    """A verb in `refusals` must say those words; any other must work. The target must live."""
    wrong = []
    for verb in verbs:
        expected = refusals.get(verb)
        try:
            VERBS[verb](scene)
            if expected:
                wrong.append(f"{verb} works, and was to say '{expected}'")
        except Refused as refusal:
            if not expected or expected not in str(refusal):
                wrong.append(f"{verb} says: {refusal}")
        except (AssertionError, EOFError, LookupError, TypeError, ValueError) as failure:
            wrong.append(f"{verb} is wrong: {failure!r}")
        assert scene.target.alive, (verb, wrong, scene.target.stderr)
    assert not wrong, "\n".join(wrong)
    assert scene.target.report() > 0
    assert scene.target.finish().returncode == 0
