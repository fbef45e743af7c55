"""`dnprof watch --push` against a stand-in on loopback, whose bodies `go tool pprof` reads."""
import base64
import contextlib
import os
import re
import shlex
import signal
import ssl
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from harness import procfs
from harness.apart import needs_namespaces, spawn_apart
from harness.lab import Lab, dnprof_command, workload_command
from harness.process import PATIENCE_SECONDS, wait_until
from harness.pyroscope import SILENCE, Answer, Pyroscope, decode
from harness.tools import Runtime

SECRET = "hunter2-Tr0ub4dor"
BASIC = {"PYROSCOPE_BASIC_AUTH_USER": "1234", "PYROSCOPE_BASIC_AUTH_PASSWORD": SECRET}
ENCODED = base64.b64encode(f"1234:{SECRET}".encode()).decode()
# As ui/src/api/profileTypes.json and the JFR tests in Pyroscope's source spell them.
TYPES = {
    "process_cpu:cpu:nanoseconds:cpu:nanoseconds": "Rounds.Make",
    "wall:wall:nanoseconds:wall:nanoseconds": "Main",
    "memory:alloc_space:bytes:space:bytes": "Rounds.Make",
    "memory:inuse_space:bytes:space:bytes": "Rounds.Keep",
    "mutex:delay:nanoseconds:contentions:count": "Rounds.EnterMonitor",
    "exception:exception:count:cpu:nanoseconds": "Rounds.Fail",
}


@pytest.fixture(scope="module")
def idle():
    """A lab with a process whose waiting threads give a wall profile in every interval."""
    with Lab() as lab:
        lab.target = lab.start(Runtime(10), "Idle")
        yield lab


@pytest.fixture
def serve():
    with contextlib.ExitStack() as servers:
        yield lambda *script, **options: servers.enter_context(Pyroscope(*script, **options))


@pytest.fixture(scope="module")
def keys(idle):
    """An authority, and for each NAME.pem a key and a certificate that it has signed."""
    def make(name, *more, key=("ec", "-pkeyopt", "ec_paramgen_curve:P-256")):
        subprocess.run(["openssl", "req", "-x509", "-newkey", *key, "-nodes", "-subj",
                        f"/CN={name}", "-keyout", f"{name}.pem", "-out", f"{name}.crt", *more],
                       cwd=idle.temporary, check=True, capture_output=True)
        with open(idle.temporary / f"{name}.pem", "a") as both:
            both.write((idle.temporary / f"{name}.crt").read_text())
    make("ca")
    for name, hosts in (("name", "DNS:localhost"), ("address", "IP:127.0.0.1"),
                        ("other", "DNS:other.example.com,IP:127.0.0.2")):
        make(name, "-CA", "ca.crt", "-CAkey", "ca.pem", "-addext", f"subjectAltName={hosts}")
    make("middle", "-CA", "ca.crt", "-CAkey", "ca.pem")
    make("edwards", key=("ed25519",))
    for issuer in ("middle", "edwards"):
        make(f"by-{issuer}", "-CA", f"{issuer}.crt", "-CAkey", f"{issuer}.pem", "-addext",
             "subjectAltName=DNS:localhost")
    return idle.temporary


def push(lab, url, *arguments, kinds="wall", **options):
    return lab.spawn(dnprof_command("watch", "--push", url, "--push-interval", "250ms", "-e", kinds,
                                    *arguments, lab.target.pid), **options)


def await_words(process, pattern):
    wait_until(lambda: re.search(pattern, process.stderr) or not process.alive, pattern)
    assert re.search(pattern, process.stderr)


def stop(process, status):
    """Its totals: pushed and dropped."""
    process.popen.send_signal(signal.SIGTERM)
    result = process.finish()
    assert result.returncode == status, result.stderr
    return tuple(map(int, re.search(r"pushed (\d+) .* dropped (\d+)\n", result.stderr).groups()))


def test_every_kind_arrives_once(lab, runtime, serve):
    server = serve().start()
    phases = ("Leak", "Allocate", "Contend", "Throw")
    lab.target = lab.start(runtime, "Rounds", *phases)
    pusher = push(lab, server.url + "/base/", "--service", "Orders Api", "--label", "env=a=b,{c}",
                  "--label", "hostname=", "--tenant", "team-1", "-i", "1ms",
                  "--push-interval", "1s", "--exclude", "NullReference", env=BASIC,
                  kinds="cpu,wall,alloc,live,lock,exception")
    server.await_accepted()
    for place in ("cmdline", "environ"):
        assert SECRET.encode() not in Path(f"/proc/{pusher.pid}/{place}").read_bytes()
    truth = {phase: lab.target.report() for phase in phases}
    assert stop(pusher, 0) == (len(server.requests), 0)
    assert SECRET not in pusher.stderr and list(lab.folder.iterdir()) == []

    by_type = defaultdict(list)
    for request in server.requests:
        labels = request.labels
        by_type[labels.pop("__name__"), b"inuse_space" in request.plain].append(request)
        assert labels == {"__delta__": "false", "service_name": "Orders Api", "env": "a=b,{c}",
                          "pid": str(lab.target.pid)}
        assert b"NullReference" not in request.plain
        assert request.path == "/base/push.v1.PusherService/Push"
        assert [request.headers[name] for name in ("Content-Type", "X-Scope-OrgID", "Authorization")
                ] == ["application/proto", "team-1", f"Basic {ENCODED}"]
    sums = {}
    for name, method in TYPES.items():
        family, sample = name.split(":")[:2]
        is_level = sample == "inuse_space"
        requests = by_type[family, is_level][-1 if is_level else 0:]
        found, sums[sample] = decode(requests, lab.folder, method)
        assert found == name
    assert 0 < sums["cpu"] < procfs.cpu_ns(lab.target.pid) and sums["wall"] > 0
    assert sums["alloc_space"] == pytest.approx(truth["Allocate"]["total"], rel=0.15)
    assert sums["inuse_space"] == pytest.approx(truth["Leak"]["leaked"], rel=0.4)
    # The workload's figure also has its spinning, which a busy machine draws out.
    assert 1e6 < sums["delay"] < 1.25 * truth["Contend"]["monitor"]
    assert sums["exception"] == truth["Throw"]["planned"]


def test_an_outage_loses_nothing(idle, serve):
    server = serve(Answer(429, (("Retry-After", "1"),)), Answer(500))
    pusher = push(idle, server.url)
    await_words(pusher, r"cannot push to localhost:\d+: cannot connect: Connection refused; will "
                        r"retry, 0 dropped")
    server.start().await_accepted(4)
    await_words(pusher, "takes profiles again; 0 dropped")
    assert stop(pusher, 0) == (len(server.accepted), 0)
    assert len({request.body for request in server.requests[:3]}) == 1
    assert len({request.body for request in server.accepted}) == len(server.accepted)
    assert server.accepted[0].labels["service_name"] == "Workloads"
    assert server.accepted[0].labels["hostname"] == os.uname().nodename


def test_a_silent_server_stalls_neither_the_recorder_nor_the_exit(idle, serve):
    server = serve(usual=SILENCE).start()
    pusher = push(idle, server.url, "--when", "rss>100G", "--after", "0", "-o", "spike.collapsed")
    wait_until(lambda: server.requests, "a request")
    pusher.popen.send_signal(signal.SIGUSR1)
    wait_until((idle.folder / "spike.collapsed").exists, "the file")
    pushed, dropped = stop(pusher, 1)
    assert pushed == 0 and dropped > 0


def test_a_rejected_profile_is_dropped_and_a_new_token_is_taken_up(idle, serve):
    server = serve(Answer(400, body=b'{"code":"invalid_argument","message":"too \\u001b[2Jold"}'))
    token = idle.temporary / "token"
    token.write_text("first\n")
    pusher = push(idle, server.start().url, "--token-file", token, env=BASIC)
    server.await_accepted()
    assert server.requests[0].headers["Authorization"] == "Bearer first"
    (idle.temporary / "next").write_text("second\n")
    (idle.temporary / "next").replace(token)
    wait_until(lambda: server.requests[-1].headers["Authorization"] == "Bearer second", "it")
    assert stop(pusher, 3) == (len(server.accepted), 1)
    assert re.search(r"answered 400 Bad Request \(too .\[2Jold\); 1 dropped", pusher.stderr)
    assert "\033" not in pusher.stderr and "unencrypted" not in pusher.stderr


def test_a_refusal_ends_it_and_shows_no_secret(idle, serve):
    elsewhere = serve().start()
    for answer, words in (
            (Answer(401, body=f"bad {SECRET}".encode()), "401 Unauthorized; check the credentials"),
            (Answer(403, body=f"Basic {ENCODED}".encode()), "403 Forbidden; check the credentials"),
            (Answer(307, (("Location", elsewhere.url),)), f"({elsewhere.url}); redirects are not"),
            (Answer(200, (("Content-Type", "text/html"),)), "answered with a web page")):
        result = push(idle, serve(usual=answer).start().url, env=BASIC).finish()
        assert result.returncode == 1 and words in result.stderr
        assert SECRET not in result.stderr and ENCODED not in result.stderr
    assert elsewhere.requests == []


def test_credentials_over_plain_http_need_consent(idle, serve):
    # This is loopback too, but not in a spelling that dnprof is sure of.
    server = serve().start()
    url = server.url.replace("localhost", "127.1")
    refused = idle.dnprof("watch", "--push", url, idle.target.pid, env=BASIC)
    assert refused.returncode == 1 and "unencrypted" in refused.stderr and not server.requests
    pusher = push(idle, url, "--allow-plain-auth", env=BASIC)
    server.await_accepted()
    stop(pusher, 0)


@pytest.mark.parametrize("identity, host, trust, fault", [
    ("name", "localhost", "file", None),
    ("address", "127.0.0.1", "variable", None),
    ("name", "localhost", "system", "certificate is not signed by a trusted authority"),
    ("other", "localhost", "file", "certificate is for another host"),
    ("other", "127.0.0.1", "file", "certificate is for another host"),
    (None, "localhost", "file", "the TLS handshake"),
])
def test_https(idle, keys, serve, identity, host, trust, fault):
    server = serve(identity=identity and keys / f"{identity}.pem").start()
    pusher = push(idle, f"https://{host}:{server.server_port}",
                  *(("--ca-file", keys / "ca.crt") if trust == "file" else ()),
                  env={"SSL_CERT_FILE": str(keys / "ca.crt") if trust == "variable" else "",
                       "PYROSCOPE_AUTH_TOKEN": SECRET})
    if fault:
        result = pusher.finish()
        assert result.returncode == 1 and fault in result.stderr and server.requests == []
    else:
        server.await_accepted(2)
        assert stop(pusher, 0) == (len(server.requests), 0)
        assert server.requests[0].headers["Authorization"] == f"Bearer {SECRET}"


def arrives(lab, server, *arguments, **options):
    pusher = push(lab, server.url, *arguments, **options)
    wait_until(lambda: server.accepted or not pusher.alive, "a push")
    if not server.accepted:
        assert pusher.finish().returncode == 1, pusher.stderr
        return False
    stop(pusher, 0)
    return True


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_server_with_one_version_of_tls(idle, keys, serve, version):
    names = []
    server = serve(identity=keys / "name.pem", tls={
        "minimum_version": version, "maximum_version": version,
        "sni_callback": lambda _, name, __: names.append(name)}).start()
    # A configuration that would make OpenSSL load a module, and fail without it.
    (keys / "modules.cnf").write_text("config_diagnostics=1\nopenssl_conf=a\n[a]\nproviders=b\n"
                                      "[b]\nabsent=c\n[c]\nactivate=1\n")
    assert arrives(idle, server, "--ca-file", keys / "ca.crt",
                   env={"OPENSSL_CONF": str(keys / "modules.cnf")})
    assert set(names) == {"localhost"}


def test_the_ca_files_are_those_that_curl_takes(idle, keys, serve):
    def read(name):
        return (keys / name).read_bytes()

    def rewritten(*options):
        return subprocess.check_output(["openssl", "x509", "-in", keys / "ca.crt", *options])
    ca = read("ca.crt")
    for case, identity, text, is_good in (
            ("an intermediate", "by-middle", read("middle.crt"), True),
            ("the server's own", "name", read("name.crt"), True),
            ("Ed25519", "by-edwards", read("edwards.crt"), True),
            ("trusted", "name", rewritten("-addtrust", "serverAuth"), True),
            ("from Windows", "name", b"\xef\xbb\xbf" + ca.replace(b"\n", b" \r\n"), True),
            ("among others", "name", read("edwards.pem") + rewritten("-text"), True),
            ("rejected", "name", rewritten("-addreject", "serverAuth"), False),
            ("another's", "name", read("edwards.crt"), False),
            ("a sibling", "name", read("address.crt"), False),
            ("cut", "name", ca[:200], False)):
        path = keys / "trusted.pem"
        path.write_bytes(text)
        server = serve(identity=keys / f"{identity}.pem").start()
        curl = idle.run(["curl", "-q", "--noproxy", "*", "--cacert", path, server.url])
        assert (curl.returncode == 0) == is_good, (case, curl.stderr)
        assert arrives(idle, server, "--ca-file", path) == is_good, case

    folder = keys / "hashed"
    folder.mkdir()
    (folder / f"{rewritten('-hash', '-noout').decode().strip()}.0").write_bytes(ca)
    variables = {"SSL_CERT_DIR": str(folder), "SSL_CERT_FILE": str(keys / "edwards.crt")}
    for arguments in ((), ("--ca-file", keys / "edwards.crt")):
        server = serve(identity=keys / "name.pem").start()
        assert arrives(idle, server, *arguments, env=variables) == (not arguments)


def test_a_server_that_wants_a_client_certificate_is_named(idle, keys, serve):
    server = serve(identity=keys / "name.pem", tls={"verify_mode": ssl.CERT_REQUIRED}).start()
    result = push(idle, server.url, "--ca-file", keys / "ca.crt").finish()
    assert result.returncode == 1 and "wants a client certificate" in result.stderr


@pytest.mark.parametrize("option, secret, header", [
    ("--token-file", SECRET, f"Bearer {SECRET}"),
    ("--basic-auth-file", "me:two words", "Basic bWU6dHdvIHdvcmRz"),
])
def test_space_around_a_credential_is_no_part_of_it(idle, serve, option, secret, header):
    server = serve().start()
    path = idle.temporary / "credential"
    path.write_bytes(f"\ufeff\r\n \t{secret}\u00a0 \r\n\r\n".encode())
    assert arrives(idle, server, option, path)
    assert {request.headers["Authorization"] for request in server.requests} == {header}


def test_mistakes_are_named_before_anything_is_sent(idle, serve):
    server = serve().start()
    url, secure = server.url, server.url.replace("http", "https")
    for arguments, variables, status, words in (
            (("--push", url.replace("//", f"//me:{SECRET}@")), {}, 2, "credentials in a URL"),
            (("Idle", url.replace("//", f"//me:{SECRET}@")), {}, 2, "unexpected argument"),
            (("Idle", f"Password={SECRET}"), {}, 2, "unexpected argument"),
            ((f"--token:{SECRET}",), {}, 2, "unknown option"),
            (("--label", "a=b"), {}, 2, "add --push URL"),
            (("--push", url, "--label", "a-b=c"), {}, 2, "is not NAME=VALUE"),
            (("--push", url), {"PYROSCOPE_TENANT_ID": "a\r\nb"}, 2, "a tenant is"),
            (("--push", url, "--ca-file", "ca.crt"), {}, 2, "needs an https URL"),
            (("--push", secure, "--ca-file", "/dev/null"), {}, 1, "no usable certificate"),
            (("--push", url, "--token-file", SECRET), {}, 1, "cannot read the file of --token"),
            (("--push", url, "--basic-auth-file", "/dev/null"), {}, 1, "USER:PASSWORD"),
            (("--push", url), {"PYROSCOPE_AUTH_TOKEN": f"{SECRET}\r\nX: y"}, 1, "the token alone"),
            (("--push", url), {"PYROSCOPE_BASIC_AUTH_PASSWORD": SECRET}, 1, "set both")):
        result = idle.dnprof("watch", *arguments, idle.target.pid, env=variables)
        assert (result.returncode, result.stderr.count("\n")) == (status, 1), result.stderr
        assert words in result.stderr and SECRET not in result.stderr
    as_a_name = idle.dnprof("record", url.replace("//", f"//me:{SECRET}@"))
    assert "***@" in as_a_name.stderr and SECRET not in as_a_name.stderr
    assert server.requests == []


@needs_namespaces
def test_all_pushes_each_process(lab, newest, serve):
    server = serve().start()
    start = f"sleep 600 | {shlex.join(workload_command(newest, 'Idle'))} >/dev/null &"
    watch = dnprof_command("watch", "--all", "--push", server.url, "--push-interval", "250ms",
                           "-e", "wall")
    outer = spawn_apart(lab, "sh", "-c", f"{start} {start} exec {shlex.join(watch)}")
    wait_until(lambda: len({request.labels["pid"] for request in server.requests}) == 2, "both",
               PATIENCE_SECONDS)
    os.kill(int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text()), signal.SIGTERM)
    result = outer.finish()
    assert result.returncode == 0, result.stderr
    assert f"pushed {len(server.requests)} profiles" in result.stderr
