"""`dnprof top` in tmux, and without a terminal."""
import os
import re
import shlex
import signal

from harness import procfs
from harness.lab import dnprof_command
from harness.process import wait_until
from harness.terminal import Terminal

FAST = ("--refresh-interval", "250ms")
SHARE = r"[<>\d.]+%"


class Top(Terminal):
    def __init__(self, lab, target):
        super().__init__(lab)
        self.target = target
        # Without line editing, bash leaves the terminal's modes as it finds them.
        self.enter("ulimit -c 0; exec env PS1='$ ' bash --norc --noediting")
        self.await_text(r"^\$ *$")  # the first shell might swallow what is typed before that

    def start(self, afterwards="; echo status $?"):
        command = shlex.join(dnprof_command("top", *FAST, self.target.pid))
        self.enter(f"clear; sh -c 'echo $$ >pid; exec \"$@\"' - {command}{afterwards}")
        self.await_text(r"\AWorkloads  pid [\s\S]*METHOD[\s\S]*^q quit")
        self.pid = int((self.lab.folder / "pid").read_text())

    def press(self, keys, expected):
        self.tmux("send-keys", *keys.split())
        self.await_text(expected)

    def await_end(self, status):
        self.await_text(f"status {status}$")
        self.assert_restored()


def test_keys_and_sizes(lab, newest):
    target = lab.start(newest, "Split")
    top = Top(lab, target)
    top.start(afterwards="")
    top.await_text(rf"▾SELF.*\n +{SHARE} +{SHARE} +Workloads.Split.Seventy$")
    top.press("p", "^PAUSED")
    rows = top.screen.partition("METHOD\n")[2].splitlines()
    place = next(index for index, row in enumerate(rows) if row.endswith("Split.Seventy"))
    share = rows[place].split()[0]
    top.press("Down " * place + "Enter", rf"^Callers of Workloads.Split.Seventy\n.*\n +{share} +"
                                         rf"{SHARE} +Workloads.SelfTimed.Timed.lambda$")
    top.press("Right", r"^ called by Workloads.SelfTimed.Timed.lambda$")
    top.press("Escape Left t", r"^\n +SELF +▾TOTAL")
    top.press("?", "sort by SELF, TOTAL")
    top.press("x s", r"▾SELF[\s\S]*^PAUSED.*resume$")
    paused = top.screen

    top.resize(3, 2)
    top.resize(30, 6)
    top.await_text(rf"\ACPU.*\n +▾SELF +METHOD\n +{SHARE} +\S+\n(.*\n){{2}}PAUSED")
    top.resize(80, 24)
    top.await_text(re.escape(paused))

    top.press("p", "^q quit")
    top.tmux("send-keys", "C-z")
    top.assert_restored()
    top.enter("fg; echo status $?")
    top.await_text(r"\AWorkloads  pid [\s\S]*^q quit")
    top.press("a", "▾ALLOC/s")
    top.press("m q", r"▾METHOD\n[\s\S]*^status 0")
    top.assert_restored()


def test_every_ending_restores_the_terminal(lab, newest):
    target = lab.start(newest, "Idle")
    top = Top(lab, target)
    for ending, status in (("C-c", 0), ("C-\\", 131), (signal.SIGTERM, 0), (signal.SIGHUP, 0),
                           (signal.SIGSEGV, 139)):
        top.start()
        if isinstance(ending, str):
            top.tmux("send-keys", ending)
        else:
            os.kill(top.pid, ending)
        top.await_end(status)
        wait_until(lambda: not procfs.timers(target.pid), "sampling to stop")
    top.start()
    target.kill()
    top.await_end(3)
    assert "the process ended" in top.screen


def test_without_a_terminal(lab, runtime):
    target = lab.start(runtime, "Garbage")
    top = lab.spawn(dnprof_command("top", *FAST, "--sort", "alloc", target.pid))
    wanted = [rf"Workloads  pid {target.pid}  last .*\.NET {runtime.version}$",
              r"CPU +\d\.\d\d cores .* GC \d", r"Alloc +[\d.]+ .iB/s +heap .* System.Object\[\]$",
              r"GC +[1-9][\d,]* pauses? .* of the time +longest [\d.]+ .?s +gen 0/1/2: ",
              r" +SELF +TOTAL +▾ALLOC/s +METHOD$", r".* [\d.]+ .iB +Workloads.Garbage.Allocate$"]
    views = []

    def read_view():
        views.append(list(iter(top.read_line, "")))
        return len(views[-1]) >= len(wanted) and all(map(re.match, wanted, views[-1]))
    try:
        wait_until(read_view, "a view with everything")
    except TimeoutError as error:
        raise AssertionError(views[-1]) from error
    assert "\033" not in str(views)
    top.popen.stdout.close()
    assert top.popen.wait(60) == 0 and top.stderr == ""
