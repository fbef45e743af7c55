"""Help, suggestions and hints: what dnprof says to someone who has not read the manual."""
import gzip
import os
import re
import shlex
import shutil
import sqlite3

import pytest

from harness.lab import dnprof_command, staged_project, workload_command
from harness.tools import TOP
from outputs.made import Frame, Made, Sample, Series, own_code
from test_diff import build
from test_errors import ABSENT, assert_fails

COMMANDS = ("trace convert", "trace report", "trace list-profiles", "trace ps", "gcdump collect",
            "gcdump report", "gcdump convert", "stack report", "stack symbolicate")
LAUNCHERS = ("record", "trace", "counters", "calls -m Add")
ATTACHERS = (*LAUNCHERS, "diagnose", "requests", "threads", "mem", "heap", "objects -t A",
             "statics -t A", "top", "watch", "attach --clsid 1 --path /a.so")


def test_help_fits_and_starts_with_examples_that_parse(lab):
    verbs = re.findall(r"^  (\w+) ", lab.dnprof("--help").stdout, re.MULTILINE)
    assert len(verbs) > 20
    for verb in ("", *verbs, *COMMANDS):
        text = lab.dnprof(*verb.split(), "--help").stdout
        assert max(map(len, text.splitlines())) <= 80, verb
        heading, *examples = text.split("\n\n")[1].splitlines()
        commands = [shlex.split(line, comments=True) for line in examples if line[2] == "$"]
        assert heading == "Examples:" and commands, verb
        for _, program, *words in commands:
            words = [ABSENT if word == "PID" else word for word in words]
            end = next((at for at, word in enumerate(words) if word in ("--", ">")), len(words))
            assert program == "dnprof" and " ".join(words).startswith(verb)
            # The options before it are parsed first.
            assert lab.dnprof(*words[:end], "--help").returncode == 0, words


def test_each_way_to_ask_for_the_version(lab):
    version = lab.dnprof("--version").stdout
    for line in ("version", "-V", "record -V"):
        result = lab.dnprof(*line.split())
        assert (result.returncode, result.stdout, result.stderr) == (0, version, "")


def test_did_you_mean(lab):
    for line, meant in [
        ("recrod 1", "`dnprof record`"), ("thread", "`dnprof threads`"), ("PS", "`dnprof ps`"),
        ("diag", "`dnprof diagnose`"), ("memory", "`dnprof mem`"), ("profile", "`dnprof record`"),
        ("help haep", "`dnprof heap`"), ("verison", "`dnprof version`"), ("-v", "--version"),
        ("--verison", "--version"), ("--hlep", "--help"), ("record --duraton 5", "--duration"),
        ("record --dur=5", "--duration"), ("record -duration 5", "--duration"),
        ("record --noagent", "--no-agent"), ("record -D 5", "-d (--duration)"),
        ("heap --inplace", "--in-place"), ("counters --maxtimeseries 5", "--maxTimeSeries"),
        ("record -e cpu,aloc", "alloc"), ("report a -e exceptions", "exception"),
        ("plugin laod a.so", "`dnprof plugin load`"), ("stack reprot", "`dnprof stack report`"),
        ("trace colect", "`dnprof trace collect`"),
        ("counters moniter", "`dnprof counters monitor`"),
    ]:
        assert_fails(lab.dnprof(*line.split()), 2, f"did you mean {meant}?")
    for line in ("frobnicate", "record --frobnicate", "ps -x", "record -e heat", "x" * 300):
        assert "did you mean" not in lab.dnprof(*line.split()).stderr


def test_a_file_of_the_wrong_kind_is_named_with_the_right_command(lab):
    for original, name in (("format-1.nettrace", "a.nettrace"), ("format-1.dnheap", "h.dnheap"),
                           ("small.core", "core")):
        (lab.folder / name).write_bytes((TOP / "tests/data" / original).read_bytes())
        (lab.folder / name).chmod(0o644)
    exports = ("a.html", "a.json", "a.pb.gz", "a.folded", "a.txt", "a.speedscope.json")
    assert lab.dnprof("report", "a.nettrace", *(f"-o{name}" for name in exports)).returncode == 0
    shutil.copy(staged_project("tests/workloads"), lab.folder / "my app.dll")
    shutil.copy(lab.folder / "a.html", lab.folder / "alone.html")
    shutil.copy(TOP / "examples/demo/Shop.csproj", lab.folder)
    shutil.copy(shutil.which("true"), lab.folder / "apphost")
    (lab.folder / "z.gz").write_bytes(gzip.compress((lab.folder / "a.nettrace").read_bytes()))
    sqlite3.connect(lab.folder / "h.sqlite").execute("create table a (b)").connection.close()
    for path in lab.folder.iterdir():
        path.chmod(0o755)
    before = set(lab.folder.iterdir())
    launch = "-- dotnet 'my app.dll'"
    for line, *words in [
        *((f"report {name}", f"{name} is ", "`dnprof report a.nettrace`") for name in exports),
        ("report a.html", "an HTML page", "browser"),
        ("report alone.html", "`dnprof report FILE.nettrace`"),
        ("report h.sqlite", "SQLite", "`dnprof report h.dnheap`"),
        ("diff a.html z.gz", "an HTML page", "`dnprof diff a.nettrace z.gz`"),
        ("events a.html", "an HTML page", "`dnprof events a.nettrace`"),
        *((f"{verb} a.html", "an HTML page") for verb in ("gcdump report", "trace convert", "")),
        *((f"{verb} a.html", "an HTML page", "`dnprof report a.nettrace`") for verb in ATTACHERS),
        ("report core", "a core dump", "`dnprof diagnose core`"),
        ("record core", "a core dump", "`dnprof diagnose core`"),
        ("threads z.gz", "a recording", "`dnprof report z.gz`"),
        ("objects -t A h.dnheap", "a heap snapshot", "`dnprof report h.dnheap`"),
        *((f"{verb} 'my app.dll'", "an assembly", f"{launch}`", "-n 'my app'")
          for verb in ATTACHERS),
        *((f"{verb} -- 'my app.dll' 7", f"`dnprof {verb.split()[0]} {launch} ...`")
          for verb in LAUNCHERS),
        ("-- 'my app.dll'", f"`dnprof record {launch}`"),
        ("record Shop.csproj", "a project", "-- dotnet run --project Shop.csproj`"),
        ("record ./apphost", "a program", "`dnprof record -- ./apphost`"),
        ("record -- apphost", "not on the PATH", "`dnprof record -- ./apphost`"),
        ("record apphost", "no .NET process is named 'apphost'"),
    ]:
        status = 2 if line.startswith(" ") else 1
        assert_fails(lab.dnprof(*shlex.split(line)), status, *words)
    piped = lab.run(["sh", "-c", f"cat a.html | {shlex.join(dnprof_command('report', '-'))}"])
    assert_fails(piped, 1, "an HTML page")
    assert set(lab.folder.iterdir()) == before


def start_named(lab, newest, name):
    built = staged_project("tests/workloads")
    for extension in (".dll", ".runtimeconfig.json"):
        shutil.copy(built.with_suffix(extension), lab.folder / (name + extension))
    return lab.start_command(newest.command(lab.folder / f"{name}.dll", "Busy"))


def test_every_verb_names_its_target_and_an_assembly_is_no_name(lab, newest):
    name = f"App{os.getpid()}"
    target = start_named(lab, newest, name)
    refusal = lab.dnprof("record", f"{name}.dll")
    assert_fails(refusal, 1, f"`dnprof record -- dotnet {name}.dll`")
    assert refusal.attached == ""
    for verb in ("record -d 200ms", "record --no-agent -d 200ms", "diagnose -d 200ms", "threads",
                 "requests -d 200ms", "trace -d 200ms", "counters -i 100ms -d 200ms",
                 "heap --no-report", "heap --no-report --no-agent --max-pause 1m",
                 "objects -t Busy", "statics -t Busy", "top -d 200ms", "watch -d 200ms",
                 "stack report -n",
                 "attach --clsid {11111111-1111-1111-1111-111111111111} --path /absent.so"):
        result = lab.dnprof(*verb.split(), name)
        assert result.attached == f"{name} ({target.pid})", (verb, result)
        assert "attaching to" not in result.stderr, verb
    assert lab.dnprof("threads", target.pid).attached == f"{name} ({target.pid})"


def test_a_command_needs_no_verb(lab, newest):
    result = lab.dnprof("-d", "1", "-e", "wall", "--show-idle", "--",
                        *workload_command(newest, "Busy"))
    assert result.returncode == 0 and "Workloads  pid" in result.stdout, result


def test_a_default_file_keeps_the_letters_of_any_script(lab, newest):
    target = start_named(lab, newest, "Größe 注文\u202e")
    assert lab.dnprof("record", "-e", "wall", "-d", "300ms", target.pid).returncode == 0
    assert lab.dnprof("heap", "--no-report", target.pid).returncode == 0
    made = [path for path in lab.folder.iterdir()
            if re.fullmatch(r"Größe_注文_-\d{8}-\d{6}", path.stem)]
    assert sorted(path.suffix for path in made) == [".dnheap", ".html", ".nettrace"]


def test_one_long_name_does_not_pad_a_piped_table(tmp_path):
    long_name = "Store.Session<" + ", ".join(f"Argument{number}" for number in range(250)) + ">.Get"
    caller = own_code("Shop.Cart.Add", 41)
    Made([Series([Sample((caller, Frame(name)), 10) for name in (long_name, "Store.Put")])]).write(
        tmp_path / "a.txt")
    lines = (tmp_path / "a.txt").read_text().splitlines()
    assert [line for line in lines if f"{long_name}  Shop.Cart.Add" in line]
    assert max(len(line) for line in lines if long_name not in line) < 100
    heading = next(line for line in lines if "NEAREST CALLER" in line)
    short = next(line for line in lines if "Store.Put" in line)
    assert short.index("Shop") == heading.index("YOUR")


def test_no_hint_suggests_a_filter_that_was_given(lab):
    trace = build(lab, "a", {f"GET /r{number}: Main;Work": 10 for number in range(30)})
    assert "--route picks one" in lab.dnprof("report", trace).stdout
    narrowed = lab.dnprof("report", trace, "--route", "/r").stdout
    assert " more)" in narrowed and "--route" not in narrowed
    for files in (("report", trace), ("diff", trace, trace)):
        assert lab.dnprof(*files, "--route", "absent").stderr.endswith("; loosen --route\n")


@pytest.mark.parametrize("scenario, kinds", [("Idle", "cpu,wall"), ("Garbage", "cpu,alloc")])
def test_no_hint_suggests_a_kind_that_is_being_recorded(lab, newest, scenario, kinds):
    result = lab.dnprof("record", "-e", kinds, "-d", "500ms", lab.start(newest, scenario).pid)
    said = re.sub(r"`dnprof report FILE -e \w+`", "", result.stdout + result.stderr)
    assert said and not re.search(r"-e (cpu|wall|alloc)", said), said
