"""Building the test programs, running proftop on them, and reading its reports."""

import fcntl
import hashlib
import json
import os
import select
import signal
import socket
import subprocess
import time
from pathlib import Path
from typing import Any, Callable, Optional, Sequence, TypeVar

from family import Family
from invariants import check_report

ROOT = Path(__file__).resolve().parents[2]
PROFTOP = os.environ.get("PROFTOP", str(ROOT / "build" / "proftop"))
SOURCES = ROOT / "tests" / "programs"
BUILT = ROOT / "build" / "tests" / "programs"
PATIENCE = 120
EXACT = ["--overhead", "off"]
# Below the ports that the kernel gives to clients, so none is taken before its server starts.
PORTS = range(20000, 30000)
PORT_CLAIMS: list[socket.socket] = []

T = TypeVar("T")
Row = dict[str, Any]


def source_of(name: str) -> Path:
    """A test program's source, in whichever folder of them it is."""
    [path] = SOURCES.rglob(name)
    return path


def build_once(name: str, recipe: object, sources: Sequence[Path],
               command: Callable[[Path], Sequence[object]], **options: Any) -> Path:
    """Tests that run at once share one build, and none sees a program that is half written."""
    digest = hashlib.sha256(repr((recipe, sources)).encode())
    for path in sources:
        digest.update(path.read_bytes())
    out = BUILT / digest.hexdigest()[:12] / name
    done = out.with_name(f".{name}.done")
    out.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{out.parent}.lock", "wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (done.exists() and out.exists()):
            subprocess.run([str(word) for word in command(out)], check=True, **options)
            done.touch()
    return out


def build(source: str, *flags: str, compiler: Optional[str] = None,
          name: Optional[str] = None) -> Path:
    """Compiles a test program, unless the same build is there already."""
    path = source_of(source)
    if path.suffix == ".go":
        return build_go([source], *flags)
    if path.suffix == ".rs":
        start = ["rustc", "-O"]
    else:
        start = [compiler or ("g++" if path.suffix == ".cc" else "gcc"),
                 "-O2", "-D_GNU_SOURCE", "-pthread"]
    return build_once(name or path.stem, (start, flags), [path, *sorted(SOURCES.glob("*.h"))],
                      lambda out: [*start, "-o", out, path, *flags])


def build_go(sources: Sequence[str], *flags: str, go: object = "go") -> Path:
    paths = [source_of(name) for name in sources]
    settings = {"GOCACHE": str(BUILT / "go-cache"), "GO111MODULE": "off", "GOTOOLCHAIN": "local",
                "CGO_ENABLED": "1", "CC": "gcc"}
    return build_once(paths[0].stem, (run(go, "version").stdout, go, flags), paths,
                      lambda out: [go, "build", *flags, "-o", out, *paths],
                      env={**os.environ, **settings})


def functions(*patterns: str) -> list[str]:
    return [word for pattern in patterns for word in ("-f", pattern)]


def truth_of(output: str) -> dict[str, int]:
    return {name: int(value) for name, value in map(str.split, output.splitlines())}


def without_times(output: str) -> list[str]:
    return [line for line in output.splitlines() if not line.startswith("ns_")]


def wait_until(condition: Callable[[], T], what: str) -> T:
    """Polls for something that gives no event. Returns the condition's true value."""
    deadline = time.monotonic() + PATIENCE / 4
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def children_of(pid: int) -> list[int]:
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def only_child(pid: int) -> int:
    [child] = wait_until(lambda: children_of(pid), "a child")
    return child


def child_named(pid: int, name: str) -> int:
    """For proftop's children. It has others for a moment whenever it registers probes."""
    def has_name(child: int) -> bool:
        try:
            return Path(f"/proc/{child}/comm").read_text() == f"{name}\n"
        except OSError:  # It has exited.
            return False

    [child] = wait_until(lambda: list(filter(has_name, children_of(pid))), f"a child named {name}")
    return child


def free_port() -> int:
    """A port that no other test gets while this process lives."""
    for port in PORTS:
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0proftop-tests-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
            continue
        PORT_CLAIMS.append(claim)
        return port
    raise OSError("no port is free")


def run(*arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run([str(word) for word in arguments], capture_output=True, text=True,
                          timeout=PATIENCE, check=False, **options)


def breakpoints(pid: int, file_name: str) -> int:
    """How many bytes of a file's code differ in a process from the file itself."""
    count = 0
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, mode, offset, *_, path = line.split()
        if "x" not in mode or not path.endswith(file_name):
            continue
        start, end = (int(word, 16) for word in span.split("-"))
        with open(f"/proc/{pid}/mem", "rb") as memory, open(path, "rb") as file:
            live = os.pread(memory.fileno(), end - start, start)
            stored = os.pread(file.fileno(), end - start, int(offset, 16))
        if live[:len(stored)] != stored:
            count += sum(a != b for a, b in zip(live, stored))
    return count


class Report:
    """A JSON report. Making one checks what must hold for every report."""

    def __init__(self, path: Path, messages: str = "") -> None:
        self.data = json.loads(Path(path).read_text(encoding="utf-8"))
        self.messages = messages
        self.tree: list[Row] = self.data["tree"]
        self.operators: list[Row] = self.data["operators"]
        by_id: dict[int, Row] = {}
        for node in self.tree:
            parent = by_id[node["parent"]] if node["parent"] else {"path": [], "children": []}
            node.update(path=parent["path"] + [node["name"]], children=[])
            parent["children"].append(node)
            by_id[node["id"]] = node
        check_report(self.data)

    def all(self, name: str) -> list[Row]:
        return [row for row in self.operators if row["name"] == name]

    def __getitem__(self, name: str) -> Row:
        rows = self.all(name)
        assert len(rows) == 1, f"{len(rows)} operators are named {name}\n{self.messages}"
        return rows[0]

    def nodes(self, *ending: str) -> list[Row]:
        return [node for node in self.tree if tuple(node["path"][-len(ending):]) == ending]

    def calls(self, *ending: str) -> int:
        return sum(node["calls"] or 0 for node in self.nodes(*ending))

    def total(self, field: str) -> int:
        return sum(node[field] for node in self.tree if node["parent"] is None)

    def unobserved_share(self) -> float:
        unobserved: int = sum(row["total_ns"] for row in self.all("[not observed]"))
        return unobserved / self.total("total_ns")

    def skipped(self) -> dict[str, str]:
        return {row["name"]: row["reason"] for row in self.data["skipped"]}


class Child:
    """A process that the test started, read line by line."""

    def __init__(self, command: Sequence[object], talks_on: str = "stdout", **options: Any) -> None:
        options.setdefault(talks_on, subprocess.PIPE)
        options.setdefault("stdin", subprocess.PIPE)
        self.process: subprocess.Popen[Any] = subprocess.Popen(
            [str(word) for word in command], bufsize=0, **options)
        self.pid = self.process.pid
        self.stream = getattr(self.process, talks_on)
        self.heard = ""

    def read_line(self) -> str:
        line = b""
        while not line.endswith(b"\n"):
            assert select.select([self.stream], [], [], PATIENCE)[0], f"silent after {self.heard}"
            byte = self.stream.read(1)
            assert byte, f"it ended after: {self.heard}{line!r}"
            line += byte
        self.heard += line.decode()
        return line.decode()

    def expect(self, start: str) -> str:
        while not (line := self.read_line()).startswith(start):
            pass
        return line

    def go(self) -> None:
        assert self.process.stdin
        self.process.stdin.write(b"\n")

    def finish(self, timeout: float = PATIENCE) -> str:
        """Closes its input, waits for it, and returns all that it said."""
        outputs = self.process.communicate(timeout=timeout)
        self.heard += b"".join(output or b"" for output in outputs).decode()
        return self.heard

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


def count_links(proftop: Child) -> int:
    return run("ls", "-l", f"/proc/{proftop.pid}/fd").stdout.count("bpf_link")


class Attached(Child):
    """proftop in batch mode, with its probes live."""

    def __init__(self, pid: object, options: Sequence[object], path: Path,
                 prefix: Sequence[str] = (), **more: Any) -> None:
        self.path = path
        command = [*prefix, PROFTOP, "-b", *(["-p", pid] if pid else []), "-o", path, *options]
        super().__init__(command, talks_on="stderr", **more)

    def report(self) -> Report:
        """Waits for it to end by itself."""
        messages = self.finish()
        assert self.process.returncode == 0, messages
        return Report(self.path, messages)

    def stop(self) -> Report:
        self.process.send_signal(signal.SIGINT)
        return self.report()

    def count_wakes(self) -> int:
        """How often the thread that reads the ring has gone to sleep."""
        for task in Path(f"/proc/{self.pid}/task").iterdir():
            try:
                status = (task / "status").read_text()
            except OSError:
                continue
            if status.startswith("Name:\tcapture\n"):
                return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])
        raise AssertionError("proftop has no capture thread")


class Lab:
    """Starts processes for one test, and ends those that are left."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.children: list[Child] = []
        self.cleanups: list[Callable[[], object]] = []
        self.reports = 0
        self.family: Optional[Family] = None

    def limit(self, seconds: float) -> None:
        """
        What is started after the first call is killed in so many seconds, with its descendants,
        even if this process hangs or dies. A later call sets the time anew.
        """
        self.family = self.family or Family()
        self.family.limit(seconds)

    def report_path(self) -> Path:
        self.reports += 1
        return self.folder / f"report{self.reports}.json"

    def mount_disk(self, folder: Path, size: str) -> Path:
        folder.mkdir()
        run("mount", "-t", "tmpfs", "-o", f"size={size}", "none", folder).check_returncode()
        self.cleanups.append(lambda: run("umount", "-l", folder))
        return folder

    def spawn(self, *command: object, **options: Any) -> Child:
        self.children.append(Child(command, **options))
        return self.children[-1]

    def start(self, *command: object, **options: Any) -> Child:
        child = self.spawn(*command, **options)
        child.expect("ready")
        return child

    def attach(self, pid: object, *options: object, **more: Any) -> Attached:
        proftop = Attached(pid, options, self.report_path(), **more)
        self.children.append(proftop)
        proftop.expect("proftop: tracing")
        return proftop

    def launch(self, options: Sequence[object], *command: object,
               **more: Any) -> tuple[Report, dict[str, int]]:
        """Returns the report and the program's truth, once sure that tracing did it no harm."""
        path = self.report_path()
        plain = run(*command, **more)
        traced = run(PROFTOP, "-b", "-o", path, *options, "--", *command, **more)
        assert traced.returncode == plain.returncode == 0, traced.stderr
        assert without_times(traced.stdout) == without_times(plain.stdout)
        return Report(path, traced.stderr), truth_of(traced.stdout)

    def trace(self, target: Child, *options: object, pid: Optional[int] = None,
              **more: Any) -> tuple[Report, dict[str, int]]:
        """Attaches to a paused program, and lets it run to its end."""
        proftop = self.attach(pid or target.pid, *options, **more)
        truth = truth_of(target.finish())
        assert target.process.returncode == 0
        return proftop.report(), truth

    def close(self) -> None:
        try:
            for cleanup in self.cleanups:
                cleanup()
        finally:
            for child in reversed(self.children):
                child.kill()
            if self.family:
                self.family.close()
