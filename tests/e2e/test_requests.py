"""Where the realistic service's requests wait and what they call, against its own account."""
import json
import math
import re
import signal
import statistics
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import procfs
from harness.footprint import Footprint
from harness.lab import dnprof_command, staged_project
from harness.process import wait_until
from harness.service import Service

REPORT = "GET /report/{id}"
STUCK = "GET /stuck/{id}"
# On a busy machine dnprof spends its first seconds on naming code, and takes few samples.
SETTLED = 9
FEATURES = Path(__file__).parents[1] / "service" / "Features"


def line_of(file, text):
    number, = (number for number, line in enumerate((FEATURES / file).read_text().splitlines(), 1)
               if text in line)
    return number


def served(service, route):
    return service.routes().get(route, {"requests": 0})["requests"]


def measure(lab, service, route, count, *arguments, seconds=0, **options):
    """The answer over so many of a route's requests, and the service's account of the same time."""
    tool = lab.spawn(dnprof_command("requests", "-d", "10m", "--format", "json", *arguments,
                                    service.pid), **options)
    wait_until(lambda: procfs.timers(service.pid) or not tool.alive, "the measurement to begin")
    before = service.routes()
    end = time.monotonic() + seconds
    # The account is long, so it is not asked for often.
    while tool.alive and (time.monotonic() < end or
                          served(service, route) < before[route]["requests"] + count):
        time.sleep(0.5)
    after = service.routes()
    tool.popen.send_signal(signal.SIGINT)
    result = tool.finish()
    assert result.returncode == 0, result
    answer = json.loads(result.stdout)
    answer["routes"] = {row["route"]: row for row in answer["routes"]}
    return answer, {name: since(before[name], after[name]) for name in before}


def since(before, after):
    return {"requests": after["requests"] - before["requests"],
            "cpu_ns": after["cpu_ns"] - before["cpu_ns"],
            "latencies_ns": after["latencies_ns"][len(before["latencies_ns"]):],
            "waits": {name: {"line": wait["line"], "ns": wait["ns"] - before["waits"][name]["ns"]}
                      for name, wait in after["waits"].items() if name in before["waits"]}}


def place(wait):
    return (wait["awaits"], *((wait["stack"][0]["method"], wait["stack"][0]["line"])
                              if wait["stack"] else ()))


def largest_await(found):
    """On a busy machine a request may be running for longer still."""
    return next(place(wait) for wait in found["waits"] if wait["awaits"] != "running")


def share_of(waits, awaits):
    return sum(wait["share"] for wait in waits if wait["awaits"] == awaits)


def check_shares(found, truth, soak):
    """Within 3 points; or, for a short run, within what its few samples allow."""
    by_line = Counter()
    for wait in found["waits"]:
        by_line[wait["stack"] and wait["stack"][0]["line"] or 0] += wait["share"]
    unlocated = share_of(found["waits"], "not located")
    print(found["wait_samples"], "samples; not located", unlocated, found["in_flight"])
    for name, wait in truth["waits"].items():
        share = wait["ns"] / sum(truth["latencies_ns"])
        larger = min(max(share, by_line[wait["line"]]), 0.5)
        spread = math.sqrt(larger * (1 - larger) / found["wait_samples"])
        print(name, round(share, 3), round(by_line[wait["line"]], 3))
        assert by_line[wait["line"]] == pytest.approx(share, abs=0.03 + (0 if soak else 5 * spread))
    assert unlocated < 0.1


@pytest.mark.quiet
@pytest.mark.parametrize("protocol, logging", [
    ("http1", True),
    pytest.param("tls1", False, marks=pytest.mark.ci_runtimes(8)),
    pytest.param("http2", False, marks=pytest.mark.ci_runtimes(11)),
    pytest.param("tls2", True, marks=pytest.mark.soak_only),
])
def test_waits_are_those_of_the_services_clock(lab, runtime, soak, protocol, logging):
    service = Service(lab, runtime, downstream=True, logging=logging)
    service.load(["/report/1"], protocol, users=4, pause_ms=5, warm_up=30)
    answer, truth = measure(lab, service, REPORT, 3000 if soak else 150, seconds=SETTLED)
    found, truth = answer["routes"][REPORT], truth[REPORT]
    check_shares(found, truth, soak)
    assert largest_await(found) == ("HTTP call", "Service.Reports.FetchRateAsync",
                                    truth["waits"]["http"]["line"])
    assert found["requests"] == pytest.approx(truth["requests"], rel=0.1)
    assert found["p50_ns"] == pytest.approx(statistics.median(truth["latencies_ns"]), rel=0.1)
    assert 0.4 < found["cpu_ns"] * truth["requests"] / truth["cpu_ns"] < 4
    assert found["allocated_bytes"] > 1000
    call, = found["calls"]
    assert (call["kind"], call["example"]) == ("http", None)
    assert call["stack"][0]["line"] == truth["waits"]["http"]["line"]
    assert call["per_request"] == pytest.approx(1, rel=0.05)


@pytest.mark.ci_runtimes(10)
def test_a_rare_stall_is_the_cause_of_the_slowest_requests(lab, runtime):
    service = Service(lab, runtime)
    service.load(["/signin"], users=4, warm_up=110)
    answer, truth = measure(lab, service, "GET /signin", 600)
    found, waits = answer["routes"]["GET /signin"], truth["GET /signin"]["waits"]
    method = "Service.Waits.SignInAsync"
    assert place(found["slowest_waits"][0]) == ("SemaphoreSlim", method, waits["keys"]["line"])
    assert found["slowest_waits"][0]["share"] > 0.7
    assert share_of(found["typical_waits"], "SemaphoreSlim") == 0
    assert ("Task.Delay", method, waits["lookup"]["line"]) in map(place, found["typical_waits"])


@pytest.mark.ci_runtimes(10)
@pytest.mark.matrix
def test_a_query_in_a_loop_is_counted_and_its_text_is_private(lab, runtime, soak):
    service = Service(lab, runtime, database=True)
    service.load(["/customers"], "tls2", users=2, pause_ms=80, warm_up=5)
    answer, truth = measure(lab, service, "GET /customers", 400 if soak else 60, seconds=SETTLED)
    found, truth = answer["routes"]["GET /customers"], truth["GET /customers"]
    # The service's clock counts the work that EF Core does on the thread as part of the await.
    assert share_of(found["waits"], "not located") < 0.1
    assert largest_await(found) == ("database", "Service.OrdersController.Customers",
                                    truth["waits"]["totals"]["line"])
    counts = {call["stack"][0]["line"]: call["per_request"] for call in found["calls"]}
    print(counts)
    assert counts[truth["waits"]["totals"]["line"]] == pytest.approx(20, rel=0.05)
    assert counts[truth["waits"]["customers"]["line"]] == pytest.approx(1, abs=0.7)
    assert {call["kind"] for call in found["calls"]} == {"database"}
    assert "SELECT" not in json.dumps(answer)
    answer, _ = measure(lab, service, "GET /customers", 2, "--show-strings")
    assert answer["routes"]["GET /customers"]["calls"][0]["example"].startswith("SELECT COALESCE")


@pytest.mark.parametrize("protocol", [
    "http2", pytest.param("http1", marks=pytest.mark.soak_only)])
def test_every_way_of_waiting_is_followed(lab, runtime, protocol):
    """Some of these requests began before dnprof came, and never end."""
    service = Service(lab, runtime)
    service.load(["/stuck/1?q=hunter2"], protocol, users=2, warm_up=0)
    service.load(["/gather", "/offload", "/feed", "/block"], protocol, users=4, warm_up=12)
    wait_until(lambda: STUCK in service.routes(), "the stuck requests")
    answer, _ = measure(lab, service, "GET /feed", 12, seconds=2)
    routes = answer["routes"]
    never = ("SemaphoreSlim", "Service.Waits.StuckAsync", line_of("Waits.cs", "never.WaitAsync"))
    part = ("Task.Delay", "Service.Waits.PartAsync", line_of("Waits.cs", "Task.Delay(100)"))
    assert routes.pop("GET /block")["waits"][0]["awaits"] == "running"
    assert {route: largest_await(row) for route, row in routes.items() if route} == {
        STUCK: never, "GET /gather": part, "GET /offload": part,
        "GET /feed": ("Task.Delay", "Service.Waits.ItemsAsync",
                      line_of("Waits.cs", "Task.Delay(50)"))}
    stuck = routes[STUCK]
    assert (stuck["requests"], stuck["p50_ns"]) == (0, None)
    assert stuck["oldest_ns"] > answer["duration_ns"]
    assert "hunter2" not in json.dumps(answer)

    result = lab.dnprof("threads", "--async", "--format", "json", service.pid)
    chains = [one for one in json.loads(result.stdout)["async"] if one["route"] == STUCK]
    assert sum(chain["count"] for chain in chains) == 2
    for chain in chains:
        assert chain["oldest_ns"] > answer["duration_ns"]
        assert never[1:] in [(one["method"], one["line"]) for one in chain["sources"] if one]


def test_the_outputs_of_a_recording_and_the_text(lab, newest):
    service = Service(lab, newest)
    service.load(["/job"], users=3, warm_up=0)
    wait_until(lambda: service.routes().get("GET /job", {}).get("waits", {}), "the requests")
    service.load(["/feed"], users=1, warm_up=2)
    trace = lab.folder / "await.nettrace"
    profile = lab.record("-e", "await,wall", "-d", 2, "-o", trace, service.pid)
    jobs = {stack: weight for stack, weight in profile.stacks.weights.items()
            if stack[0] == "[GET /job]"}
    assert all("Service.Waits.JobAsync" in stack and stack[-1] == "[Channel]" for stack in jobs)
    assert sum(jobs.values()) == pytest.approx(3 * profile.summary["duration_ns"], rel=0.35)
    assert "GET /job" in lab.dnprof("report", "-e", "await", trace).stdout

    wall = lab.dnprof("report", "-e", "wall", "--show-idle", "--format", "collapsed", trace).stdout
    parked = [line for line in wall.splitlines() if "Program.Main;" in line and "Awaiter" in line]
    assert parked and all(";[idle] " in line for line in parked)

    text = lab.dnprof("requests", "-d", 3, "--route", "/job", service.pid).stdout
    line = line_of("Waits.cs", "jobs.Reader")
    # Requests that began before dnprof came are not located until a sweep of the heap finds them.
    rows = {row: int(share) for share, row in re.findall(r"(\d+)%  (.*)", text)}
    located = {" ".join(row.split()): share for row, share in rows.items() if row != "not located"}
    assert located.keys() == {f"Channel Service.Waits.JobAsync Waits.cs:{line}"}
    assert sum(located.values()) >= 90
    assert "GET /job  (one unfinished after" in text and "/feed" not in text

    # A dnprof that gets no CPU says what it has missed.
    recording = lab.start_sampling(service.process, "-e", "await,cpu")
    recording.process.popen.send_signal(signal.SIGSTOP)
    time.sleep(5)
    recording.process.popen.send_signal(signal.SIGINT)
    starved = recording.interrupt(signal.SIGCONT)
    assert "of the requests' time has no samples" in starved.result.stderr

    # A request that has not ended is as good a trigger as one that has.
    path = lab.folder / "slow.json"
    result = lab.dnprof("watch", "--when", "latency>1s", "--after", "500ms", "--count", 1, "-o",
                        path, service.pid)
    assert result.returncode == 0, result
    summary = json.loads(path.read_text())
    assert summary["trigger"]["finding"].startswith("GET /job had taken ")
    assert summary["trigger"]["finding"].endswith(f"Service.Waits.JobAsync at Waits.cs:{line}")
    assert (summary["event"], summary["routes"][0]["route"]) == ("await", "GET /job")


@pytest.mark.soak_only
def test_latency_fires_for_a_slow_request_and_for_no_other(lab, runtime):
    service = Service(lab, runtime)
    service.load(["/hold/5"], users=2, pause_ms=10)
    path = lab.folder / "slow.collapsed"
    watch = lab.spawn(dnprof_command("watch", "--when", "latency>3s", "--after", "0", "--count", 1,
                                     "-o", path, service.pid))
    wait_until(lambda: procfs.timers(service.pid), "the watch")
    goal = served(service, "GET /hold/{milliseconds}") + 500
    wait_until(lambda: served(service, "GET /hold/{milliseconds}") > goal, "quick requests")
    assert watch.alive and not path.exists()
    service.load(["/stuck/1"], users=1, warm_up=0)
    assert watch.finish().returncode == 0
    assert f"[{STUCK}];" in path.read_text() and ";[SemaphoreSlim] " in path.read_text()


@pytest.mark.soak_only
@pytest.mark.quiet
def test_a_replaced_trace_identifier_loses_only_the_latency_of_streams(lab, runtime):
    service = Service(lab, runtime)
    for protocol, has_latency in (("http1", True), ("http2", False)):
        client = service.load(["/renamed"], protocol, users=4, warm_up=8)
        answer, truth = measure(lab, service, "GET /renamed", 80)
        client.close()
        found = answer["routes"]["GET /renamed"]
        assert found["requests"] == pytest.approx(truth["GET /renamed"]["requests"], rel=0.15)
        assert (found["p50_ns"] is not None, not answer["warnings"]) == (has_latency, has_latency)
        assert found["waits"][0]["awaits"] == "Task.Delay"
        assert found["in_flight"] == pytest.approx(4, rel=0.25)


@pytest.mark.soak_only
@pytest.mark.quiet
@pytest.mark.parametrize("protocol, server_gc", [("http1", "0"), ("http2", "1")])
def test_amid_collections_and_unloads(lab, runtime, protocol, server_gc):
    service = Service(lab, runtime, downstream=True, features=["Upheaval"],
                      env={"DOTNET_gcServer": server_gc})
    client = service.load(["/report/1"], protocol, users=4, pause_ms=5)
    answer, truth = measure(lab, service, REPORT, 1000)
    check_shares(answer["routes"][REPORT], truth[REPORT], soak=True)
    assert answer["routes"][REPORT]["calls"][0]["per_request"] == pytest.approx(1, rel=0.05)
    assert service.process.alive and client.report()["failed"] == 0


@pytest.mark.soak_only
def test_a_crowd_that_is_stuck_does_not_hide_the_rest(lab, runtime):
    service = Service(lab, runtime)
    service.load(["/stuck/1"], users=3000, warm_up=0)
    wait_until(lambda: len(procfs.descriptors(service.pid)) > 3000, "the crowd")
    service.load(["/feed"], users=2, warm_up=40)
    routes = measure(lab, service, "GET /feed", 60)[0]["routes"]
    assert routes[STUCK]["in_flight"] == pytest.approx(3000, rel=0.1)
    assert share_of(routes[STUCK]["waits"], "SemaphoreSlim") > 0.9
    assert routes["GET /feed"]["in_flight"] == pytest.approx(2, rel=0.25)
    assert routes["GET /feed"]["wait_samples"] > 30


def test_a_process_that_is_no_server(lab, newest):
    target = lab.start(newest, "Awaiting")
    footprint = Footprint(target, lab.temporary)
    result = lab.dnprof("requests", "-d", "200ms", target.pid)
    assert result.returncode == 0 and "Kestrel served none" in result.stdout
    footprint.assert_restored()
    result = lab.dnprof("record", "-e", "await", "--no-agent", target.pid)
    assert result.returncode == 2 and "needs the agent" in result.stderr


def test_fsharp_async_is_counted_though_it_cannot_be_followed(lab, newest):
    target = lab.start_command(newest.command(staged_project("tests/fsharp"), "pending"))
    result = lab.dnprof("threads", "--async", target.pid)
    assert result.returncode == 3
    assert "F# `async` cannot be followed, so 30 such computations" in result.stderr
