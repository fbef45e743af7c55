"""The agent's socket, spoken to directly while a dnprof keeps the agent loaded."""
import contextlib
import os
import random
import socket
import stat
import struct
import sys

import pytest

from harness.footprint import Footprint
from harness.lab import IS_ROOT
from harness.process import wait_until

HELLO = struct.Struct("<8sIIII")  # magic, version, oldest version, greeting, reserved
MAGIC = b"dnprof\0\1"
VERSION = 2
READY, FULL, DENIED, MISMATCH = 0, 2, 3, 4
BAD_REQUEST, NOT_FOUND, FIND_CODE, READ, LEAVE = 1, 3, 7, 9, 12
PREPARE_EVENTS, START_EVENTS, IDENTIFY = 40, 41, 46
EXCEPTIONS = 4
GUESSED, EXACT = 1, 4


@pytest.fixture
def agent_socket(lab, newest):
    """Afterwards, the recording is sound and the target is as it was."""
    target = lab.start(newest, "Busy")
    footprint = Footprint(target, lab.temporary)
    recording = lab.start_sampling(target)
    [path] = lab.temporary.glob(f"dnprof-{target.pid}-*-socket")
    yield path
    target.await_cpu(0.2)
    assert "Workloads.Busy.Operate" in recording.interrupt().stacks.frames
    footprint.assert_restored()


def greet(path, version=VERSION, oldest=VERSION):
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.settimeout(30)
    connection.connect(str(path))
    connection.send(HELLO.pack(MAGIC, version, oldest, 0, 0))
    return connection, HELLO.unpack(connection.recv(99))


def await_place(path):
    """The agent frees a client's place once what that client started has stopped."""
    def is_admitted():
        with contextlib.suppress(ConnectionResetError, BrokenPipeError):
            connection, answer = greet(path)
            connections.append(connection)
            assert answer[3] in (READY, FULL)
            return answer[3] == READY
    connections = []
    wait_until(is_admitted, "a place among the agent's clients")
    return connections[-1]


def ask(connection, code, body=b"", data=b""):
    connection.send(struct.pack("<II", 8 + len(body), code) + body + data)
    return struct.unpack_from("<II", connection.recv(1 << 17))[1]


def test_versions_are_negotiated(agent_socket):
    for version, oldest, greeting in [(VERSION, VERSION, READY), (99, 1, READY),
                                      (99, 99, MISMATCH), (1, 1, MISMATCH), (0, 0, MISMATCH)]:
        connection, answer = greet(agent_socket, version, oldest)
        connection.close()
        assert (answer[0], answer[3]) == (MAGIC, greeting)


def test_bad_requests_are_answered_or_hung_up_on(agent_socket):
    connection, _ = greet(agent_socket)
    with connection:
        assert ask(connection, 12345) == BAD_REQUEST
        assert ask(connection, READ, struct.pack("<QQ", 8, 8)) == NOT_FOUND
        assert ask(connection, READ, struct.pack("<QQ", 8, 1 << 60)) == NOT_FOUND
        # A struct that is shorter or longer than the agent knows.
        assert ask(connection, FIND_CODE) == NOT_FOUND
        assert ask(connection, FIND_CODE, bytes(500)) == NOT_FOUND
        for address in (0, 7, 4096, 1 << 47, 1 << 63, (1 << 64) - 1):
            for flags in (0, GUESSED, EXACT):
                question = struct.pack("<QII", address, 0, flags)
                assert ask(connection, FIND_CODE, question) == NOT_FOUND
        for is_method in (0, 1):
            for wrong_id in (0, 8, 1 << 40):
                question = struct.pack("<QIIQ", wrong_id, 0, is_method, 0)
                assert ask(connection, IDENTIFY, question) == BAD_REQUEST
        # On a busy machine, the first answers say that the runtime's session is still starting.
        wait_until(lambda: ask(connection, PREPARE_EVENTS, struct.pack("<I", EXCEPTIONS)) == 0,
                   "the events")
        assert [ask(connection, START_EVENTS) for _ in range(2)] == [0, BAD_REQUEST]
        connection.send(b"\xff" * 5)
        assert connection.recv(99) == b""


def test_any_address_that_a_stack_might_hold_is_safe_to_ask_about(agent_socket):
    """The runtime crashes when it is asked about the data of an image in which no code has run."""
    pid = agent_socket.name.split("-")[1]
    connection, _ = greet(agent_socket)
    with connection, open(f"/proc/{pid}/maps") as maps:
        ranges = [[int(end, 16) for end in line.split()[0].split("-")]
                  for line in maps if ".dll" in line or "doublemapper" in line]
        statuses = {ask(connection, FIND_CODE, struct.pack("<QII", address, 0, GUESSED))
                    for begin, end in ranges for address in (begin, (begin + end) // 2, end - 1)}
    assert NOT_FOUND in statuses and statuses <= {0, NOT_FOUND}


@pytest.mark.soak
def test_no_request_harms_the_process(agent_socket, soak):
    """Every code, with arguments made of edges and noise."""
    chance = random.Random(None if soak else 1)
    edges = [0, 1, 2, 4, 7, 255, 1 << 12, 1 << 22, (1 << 24) + 1, (2 << 24) + 1, (1 << 31) - 1,
             1 << 31, (1 << 32) - 1]
    texts = [b"", b"*\0", b"/\0", b"/proc/self/stat\0", b"Dnprof.Agent.Sampler\0", b"x" * 5000]
    statuses = set()
    for _ in range(2000 if soak else 20):
        with await_place(agent_socket) as connection:
            for code in chance.choices([code for code in range(120) if code != LEAVE], k=200):
                words = [chance.choice([0, chance.choice(edges), chance.getrandbits(32)])
                         for _ in range(chance.choice([0, 1, 2, 4, 8, 300]))]
                statuses.add(ask(connection, code, struct.pack(f"<{len(words)}I", *words),
                                 chance.choice(texts)))
    assert {0, BAD_REQUEST, NOT_FOUND} <= statuses


@pytest.mark.skipif(not IS_ROOT, reason="needs root, to be a second user")
def test_another_user_is_refused_even_if_the_file_lets_them_in(lab, agent_socket):
    assert stat.S_IMODE(os.stat(agent_socket).st_mode) == 0o600
    agent_socket.chmod(0o666)
    script = ("import os, socket, sys; s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET);"
              "os.setuid(12345); s.connect(sys.argv[1]); print(s.recv(99).hex())")
    result = lab.run([sys.executable, "-c", script, agent_socket], root=True)
    assert HELLO.unpack(bytes.fromhex(result.stdout))[3] == DENIED
