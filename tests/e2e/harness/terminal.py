"""A real terminal, for the verbs that draw on one."""
import re

from .lab import Lab
from .process import wait_until


class Terminal:
    """A shell in a tmux server of its own, which ends with the lab."""

    def __init__(self, lab: Lab, columns: int = 80, rows: int = 24):
        self.lab = lab
        self.screen = ""
        socket = lab.temporary / "tmux"
        self.prefix = ["tmux", "-u", "-f", "/dev/null", "-S", socket]
        # The shell would save its history while the lab's folder is being removed.
        lab.spawn([*self.prefix, "-D"], env={"SHELL": "/bin/bash", "HISTFILE": ""})
        wait_until(socket.exists, "tmux")
        self.tmux("new-session", "-d", "-x", columns, "-y", rows, "bash --norc")

    def tmux(self, *arguments: object) -> str:
        result = self.lab.run([*self.prefix, *arguments])
        assert result.returncode == 0, result.stderr
        return result.stdout

    def enter(self, line: str) -> None:
        self.tmux("send-keys", line, "Enter")

    def await_text(self, pattern: str) -> None:
        def look() -> object:
            self.screen = self.tmux("capture-pane", "-p")
            return re.search(pattern, self.screen, re.MULTILINE)
        try:
            wait_until(look, pattern)
        except TimeoutError as error:
            raise AssertionError(self.screen) from error

    def assert_restored(self) -> None:
        self.await_text(r"\$ *\n*\Z")
        assert self.tmux("display", "-p", "#{alternate_on}#{cursor_flag}#{wrap_flag}") == "011\n"
        assert {"echo", "icanon"} <= set(self.stty("-a"))

    def stty(self, question: str) -> list[str]:
        device = self.tmux("display", "-p", "#{pane_tty}").strip()
        return self.lab.run(["stty", "-F", device, question]).stdout.split()

    def resize(self, columns: int, rows: int) -> None:
        self.tmux("resize-window", "-x", columns, "-y", rows)
        wait_until(lambda: self.stty("size") == [str(rows), str(columns)], "the new size")
