"""--listen, as read by Prometheus and pprof, and by clients that misbehave."""

import gzip
import json
import os
import re
import signal
import socket
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
from pytest import approx

from exports import export, pprof, record_until, replay, wait_for_message
from odd_names import ESCAPED, build_names
from support import (EXACT, PATIENCE, PROFTOP, Report, build, child_named, free_port, run,
                     source_of, wait_until)
from test_command_line import NOBODY, check_error, manual

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
TCP_LISTEN = "0A"  # a state in /proc/net/tcp
SECONDS_TO_ASK = 10  # after which the server closes a connection without a whole request


def fetch(url):
    with DIRECT.open(url, timeout=PATIENCE) as response:
        return response.read()


class Served:
    def __init__(self, lab, pid, *options):
        self.proftop = lab.attach(pid, "--listen", 0, *options)
        self.port = int(re.search(r"serving http://127\.0\.0\.1:(\d+)/", self.proftop.heard)[1])
        self.url = f"http://127.0.0.1:{self.port}"
        self.parser = child_named(self.proftop.pid, "proftop-http")
        self.lab = lab

    def metrics(self):
        """By name and function, with any bucket's bound."""
        values = {}
        for line in fetch(f"{self.url}/metrics").decode().splitlines():
            if not line.startswith("#"):
                name, value = re.match(r"\w+", line)[0], float(line.split()[-1])
                labels = dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', line))
                key = (name, re.sub(r"\\(.)", r"\1", labels.get("function", "")), labels.get("le"))
                values[key] = values.get(key, 0) + value
        return values

    def count(self, function):
        return self.metrics().get(("proftop_calls_total", function, None), 0)

    def lint(self):
        result = run("promtool", "check", "metrics", stdin=None,
                     input=fetch(f"{self.url}/metrics").decode())
        assert (result.returncode, result.stdout + result.stderr) == (0, "")

    def connect(self, request=b""):
        client = socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)
        self.lab.cleanups.append(client.close)
        client.sendall(request)
        return client

    def status_of(self, request):
        return int(self.connect(request).recv(12)[9:])


def get(path):
    return f"GET {path} HTTP/1.1\r\nHost: proftop\r\n\r\n".encode()


def example(first_line):
    """A block from the manual."""
    indent, block = re.search(rf"^( +)({re.escape(first_line)}.*?)\n\n {{5}}\S", manual(1),
                              re.M | re.S).groups()
    return block.replace("\n" + indent, "\n") + "\n"


class Prometheus:
    """It scrapes as the manual says."""

    def __init__(self, lab, served):
        job = example("scrape_configs:").replace("9464", str(served.port))
        (lab.folder / "prometheus.yml").write_text("global: {scrape_interval: 250ms}\n" + job)
        self.address = f"127.0.0.1:{free_port()}"
        lab.spawn("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                  f"--web.listen-address={self.address}", "--log.level=error", cwd=lab.folder)

    def query(self, expression, **more):
        words = urllib.parse.urlencode({"query": expression, **more})
        try:
            answer = json.loads(fetch(f"http://{self.address}/api/v1/query?{words}"))
        except urllib.error.URLError:
            return None
        rows = answer["data"]["result"]
        return float(rows[0]["value"][1]) if rows else None


def scrape_redis(lab, redis):
    """Also returns the series of setCommand's calls, once Prometheus has it."""
    served = Served(lab, redis.pid, "-f", "setCommand", "-f", "debugCommand", *EXACT, "-d", "20ms")
    prometheus, program = Prometheus(lab, served), Path(f"/proc/{redis.pid}/exe").resolve().name
    labels = f'function="setCommand",module="{program}",program="redis-server"'
    calls = f"proftop_calls_total{{{labels}}}"
    wait_until(lambda: prometheus.query(calls) == 0, "Prometheus")
    return served, prometheus, calls


def load_redis(redis, served, sets):
    redis.benchmark("-t", "set", "-n", sets, "-c", 4).finish()
    redis.benchmark("-n", 100, "-c", 1, "debug", "sleep", "0.003").finish()
    wait_until(lambda: served.count("debugCommand") == 100, "the last interval")


@pytest.mark.full
def test_prometheus_scrapes_redis(lab, redis):
    served, prometheus, calls = scrape_redis(lab, redis)
    load_redis(redis, served, sets=2000)
    timed = 'proftop_call_duration_seconds_bucket{function="debugCommand",le="%s"}'
    wait_until(lambda: prometheus.query(timed % "+Inf") == 100, "a scrape")
    assert prometheus.query(timed % "0.0025") == 0
    assert prometheus.query(calls) == redis.statistics("set")["calls"]
    served.lint()
    served.proftop.stop()


def test_metrics_are_the_reports_figures_and_never_fall(lab):
    target = lab.start(build("service.c"))
    served = Served(lab, target.pid, "-d", "50ms", "-f", "render", "--op", "steps=parse", "--op",
                    "steps=lookup", *EXACT, "-w", lab.folder / "run.db")
    names, scrapes = ("render", "steps", "work", "main", "wait_for_ever"), []

    def has_scraped_everything():
        scrapes.append(served.metrics())
        return served.count("render") > 100 and all(
            ("proftop_wall_seconds_total", name, None) in scrapes[-1] for name in names)

    wait_until(has_scraped_everything, "calls and samples")
    for earlier, later in zip(scrapes, scrapes[1:]):
        assert all(later[key] >= value for key, value in earlier.items() if key[1])
    last, everything = served.metrics(), served.proftop.stop()
    # The idle threads' time grows in every interval, so it tells which one was scraped.
    waits = [ns or 0 for ns in everything["wait_for_ever"]["samples"]["total_ns"]]
    waited = round(last["proftop_wall_seconds_total", "wait_for_ever", None] * 1e9)
    end = next(start for i, start in enumerate(everything.data["intervals"]["start_ns"])
               if sum(waits[:i]) == waited)
    report = replay(lab.folder / "run.db", "--to", f"{end}ns")
    for name in names:
        for metric, field in (("cpu", "cpu_ns"), ("wall", "total_ns")):
            assert round(last[f"proftop_{metric}_seconds_total", name, None] * 1e9) == (
                report[name][field])
        assert last.get(("proftop_calls_total", name, None)) == report[name]["calls"]
    total, count = (last[f"proftop_call_duration_seconds_{part}", "steps", None]
                    for part in ("sum", "count"))
    assert total / count * 1e9 == approx(report["steps"]["mean_ns"], abs=1)


@pytest.mark.full
def test_hostile_names_stay_text_in_labels(lab):
    target = lab.spawn(build_names(), "forever")
    wait_until(lambda: "names" in os.readlink(f"/proc/{target.pid}/exe"), "the program")
    served = Served(lab, target.pid, "-f", "*evil*", "-d", "50ms", *EXACT)
    wait_until(lambda: served.metrics().get(("proftop_call_duration_seconds_count", ESCAPED, None)),
               "calls")
    served.lint()
    names = {name for _, name, _ in served.metrics() if "evil" in name}
    assert {ESCAPED, "evil_<b>&'x';y z,w", "=evil_formula(1+1)"} < names
    assert max(map(len, names)) == 200 + len("...01234567")


@pytest.mark.full
def test_pprof_reads_the_url(lab):
    program = build("service.c", "-g", "-Wl,--build-id")
    served = Served(lab, lab.start(program).pid, "-d", "100ms", "-w", lab.folder / "run.db")
    saved = lab.folder / "saved.pb.gz"
    names = {"main", "handle_request", "work", "parse", "lookup", "render"}

    def fetch_times():
        """CPU time by function, if samples have fallen in every one."""
        pprof("-proto", f"-output={saved}", f"-timeout={PATIENCE}",
              f"{served.url}/debug/pprof/profile?seconds=1", PPROF_TMPDIR=str(lab.folder),
              no_proxy="*")
        top = pprof("-top", "-cum", "-unit=ns", "-nodefraction=0", saved)
        times = {name: int(ns) for ns, name in re.findall(r"(\d+)ns +\S+% +(\S+)$", top, re.M)}
        return names <= set(times) and times

    found = wait_until(fetch_times, "samples in every function")
    text = pprof("-list", "^render$", saved)
    assert f"render in {source_of('service.c')}" in text
    assert re.search(r"ms +\d+:\s+work\(RENDER_US\);", text)
    raw, everything = pprof("-raw", saved), served.proftop.stop()
    build_id = run("readelf", "-n", program).stdout.split("ID: ")[1].split()[0]
    assert re.search(rf"Mappings\n1: \S+ {program} {build_id} ", raw)
    assert "Samples:\ncpu/nanoseconds[dflt]\n" in raw and "PeriodType: cpu nanoseconds" in raw

    # The profile is exactly some of the run's intervals.
    stamp, fraction = re.search(r"Time: (\S+ [\d:]+)(\.\d+)?",
                                pprof("-raw", saved, TZ="UTC")).groups()
    start = (int(run("date", "-u", "-d", stamp, "+%s").stdout) * 10**9 +
             int((fraction or ".")[1:].ljust(9, "0")) - everything.data["started_unix_ns"])
    intervals = everything.data["intervals"]
    assert start in intervals["start_ns"]
    # It ends with the first interval after which one more, as long, would be further from 1 s.
    end = next(at + length for at, length in zip(intervals["start_ns"], intervals["length_ns"])
               if at >= start and at + length + length // 2 >= start + 10**9)
    report = replay(lab.folder / "run.db", "--time", "cpu", "--from", f"{start}ns",
                    "--to", f"{end}ns")
    for name in names:
        assert found[name] == report[name]["cpu_ns"]


@pytest.mark.full
def test_an_export_has_mappings_lines_and_idle_threads(lab):
    program, built = lab.folder / "service", build("service.c", "-g", "-Wl,--build-id")
    run("objcopy", "--only-keep-debug", built, lab.folder / "service.debug")
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={program}.debug", built, program)
    target = lab.start(program)
    report, recording = record_until(
        lab, target.pid, lambda report: report.nodes("lookup", "work") and
        report.all("wait_for_ever"), "-o", lab.folder / "live.pb.gz")
    target.kill()
    for path in (lab.folder / "live.pb.gz", export(recording, lab.folder / "again.pb.gz")):
        assert "work(lookup_us);" in pprof("-list", "^lookup$", path)
        assert re.search(r"^\d: \S+ /\S+/libc\.so\.6 [0-9a-f]{40} ", pprof("-raw", path), re.M)
        assert "wait_for_ever" not in pprof("-top", "-tagignore=idle=true", path)
        idle = pprof("-top", "-unit=ns", "-tagfocus=idle=true", path)
        assert "wait_for_ever" in idle and f"for {report['wait_for_ever']['total_ns']}ns" in idle
    program.write_bytes(build("service.c", "-g", "-DRENDER_US=1").read_bytes())
    kept = export(recording, lab.folder / "rebuilt.pb.gz")
    assert pprof("-raw", kept) == pprof("-raw", lab.folder / "again.pb.gz")


@pytest.fixture
def served(lab):
    return Served(lab, lab.start(build("service.c")).pid, "-d", "50ms", "-f", "render", *EXACT)


def status_field(pid, name):
    return re.search(rf"^{name}:\s*(.*)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def open_files(pid):
    names = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            names.add(os.readlink(link))
    return names


def listeners_on(port):
    """The sockets that listen on that port of 127.0.0.1, named as in open_files()."""
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
    return {f"socket:[{row[9]}]" for row in rows
            if (row[1], row[3]) == (f"0100007F:{port:04X}", TCP_LISTEN)}


def test_requests_are_parsed_without_privileges(served):
    served.metrics()  # Once it has answered, it has given up all that it is going to.
    assert status_field(served.parser, "Uid").split() == [str(NOBODY)] * 4
    assert status_field(served.parser, "Gid").split() == [str(NOBODY)] * 4
    assert int(status_field(served.parser, "CapPrm"), 16) == 0
    held = {re.sub(r":\[\d+\]", "", name) for name in open_files(served.parser)}
    assert held <= {"/dev/null", "socket", "anon_inode:[eventpoll]", "anon_inode:[eventfd]"}
    assert "bpf-map" not in Path(f"/proc/{served.parser}/maps").read_text()
    [listener] = listeners_on(served.port)
    assert listener in open_files(served.parser) and listener not in open_files(served.proftop.pid)
    served.proftop.kill()
    wait_until(lambda: listener not in listeners_on(served.port), "the port")


def test_what_is_past_a_limit_is_refused(served):
    profile = "/debug/pprof/profile?seconds="
    for request, status in [
        (get("/"), 200), (get("/debug/pprof/heap"), 404), (get("/../etc/passwd"), 404),
        (b"HEAD /metrics HTTP/1.0\r\n\r\n", 200), (b"POST /metrics HTTP/1.0\r\n\r\n", 405),
        (b"GET /metrics HTTP/1.0\r\nContent-Length: 9999999999\r\n\r\n", 413),
        (get("/" + "x" * 16400), 414),
        *((get(profile + seconds), 400) for seconds in ("0", "301", "-1", "1x", "", "9" * 30)),
    ]:
        assert served.status_of(request) == status, request[:50]


@pytest.mark.full
def test_profiles_are_limited_and_end_with_their_client_or_the_run(served):
    def is_full():
        return served.status_of(get("/debug/pprof/profile?seconds=1")) == 503

    clients = [served.connect(get("/debug/pprof/profile?seconds=300")) for _ in range(8)]
    calls = served.count("render")
    assert is_full()
    clients.pop().close()
    wait_until(lambda: not is_full(), "a free place")
    wait_until(lambda: served.count("render") > calls, "calls for the profiles to show")
    served.proftop.stop()
    for client in clients:
        head, body = client.makefile("rb").read().split(b"\r\n\r\n", 1)
        assert head.startswith(b"HTTP/1.1 200") and b"render" in gzip.decompress(body)


def is_closed(client):
    client.setblocking(False)
    try:
        return not client.recv(1, socket.MSG_PEEK)
    except BlockingIOError:
        return False
    except ConnectionResetError:
        return True


@pytest.mark.full
def test_slow_and_malformed_clients_delay_nothing(served):
    def kilobytes():
        return sum(int(status_field(pid, "VmRSS").split()[0])
                   for pid in (served.proftop.pid, served.parser))

    wait_until(lambda: served.count("render") > 200, "calls")
    before = kilobytes()
    kinds = [b"", b"GET /metr", b"GET /metrics HTTP/1.1\r\nX: " + b"y" * 12000, b"\0\xff" * 999,
             b"GET /metrics HTTP/9.9\r\n\r\n", b"\r\n\r\nnonsense\r\n\r\n", get("/metrics"),
             b"GET /metrics HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n"]
    began, unfinished = time.monotonic(), served.connect(kinds[1])
    for number in range(200):
        served.connect(kinds[number % len(kinds)])
    calls = served.count("render")
    assert not is_closed(unfinished) or time.monotonic() - began >= SECONDS_TO_ASK
    # More than the server holds: the oldest make way for the scrape.
    for _ in range(400):
        served.connect(kinds[2])
    wait_until(lambda: served.count("render") > calls, "new figures")
    assert is_closed(unfinished) and len(os.listdir(f"/proc/{served.parser}/fd")) < 300
    assert kilobytes() - before < 20_000
    served.lint()
    assert served.proftop.stop().data["lost_events"] == 0


@pytest.mark.full
def test_a_server_that_dies_is_reported_and_the_run_goes_on(served):
    wait_until(lambda: served.count("render"), "calls")
    os.kill(served.parser, signal.SIGKILL)
    wait_for_message(served.proftop, "nothing is served")
    served.proftop.process.send_signal(signal.SIGINT)
    assert served.proftop.process.wait() == 1 and Report(served.proftop.path)["render"]["calls"]


def test_a_port_in_use_leaves_the_command_unrun(lab):
    with socket.create_server(("127.0.0.1", 0)) as other:
        check_error(run(PROFTOP, "--listen", other.getsockname()[1], "--", "touch",
                        lab.folder / "marker"), 1, "already in use", "another port")
    assert not (lab.folder / "marker").exists()


@pytest.mark.full
@pytest.mark.parametrize("address, warns", [("0.0.0.0:9464", True), ("127.0.0.2:9464", False),
                                            (":9464", False)])
def test_any_address_but_loopback_gets_a_warning(lab, address, warns):
    # This network has nothing but loopback in it.
    result = run("unshare", "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh", PROFTOP,
                 "--listen", address, "--", "true")
    assert result.returncode == 0 and ("is not loopback" in result.stderr) == warns


def test_the_manuals_service_runs(lab, redis):
    command = re.search(r"ExecStart=\S+ ((?:.*\\\n)*.*)", example("[Unit]"))[1]
    for old, new in (("\\\n", ""), ("redis-server", redis.pid), ("9464", 0),
                     ("/var/lib/proftop", lab.folder)):
        command = command.replace(old, str(new))
    result = run(PROFTOP, *command.split(), "-T", 0.1)
    assert result.returncode == 0 and "serving http" in result.stderr
    assert len(list(lab.folder.glob("redis-*Z.db"))) == 1
