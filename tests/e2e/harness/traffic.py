"""A steady, bounded load on the demo service, with an account of every request."""
import json
import signal

from .lab import Lab

# With these, wrk sends about a thousand requests a second, and leaves CPU for the profilers.
CONNECTIONS = 16
SCRIPT = """
local routes = {"/quote", "/products", "/products", "/reserve", "/reserve"}
function delay() return 15 end
function request() return wrk.format("GET", routes[math.random(#routes)]) end
function done(summary, latency)
  local e = summary.errors
  print(string.format('{"requests": %d, "failed": %d, "slowest_ms": %d}', summary.requests,
        e.connect + e.read + e.write + e.status + e.timeout, math.floor(latency.max / 1000)))
end
"""


class Traffic:
    def __init__(self, lab: Lab, address: str, longest_seconds: int):
        script = lab.folder / "traffic.lua"
        script.write_text(SCRIPT)
        self._wrk = lab.spawn(["wrk", "--threads", 1, "--connections", CONNECTIONS, "--duration",
                               longest_seconds, "--timeout", "30s", "--script", script, address])

    def stop(self) -> dict[str, int]:
        """How many requests were made and how many failed, and the slowest one's time."""
        if not self._wrk.alive:
            raise AssertionError(f"the load ended early: {self._wrk.stderr}")
        self._wrk.popen.send_signal(signal.SIGINT)
        return dict(json.loads(self._wrk.finish().stdout.splitlines()[-1]))
