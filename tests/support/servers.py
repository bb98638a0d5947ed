"""Real servers, on loopback or a private socket, for the tests and the benchmark."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Optional

from support import Child, Lab, children_of, free_port, run, wait_until

Settings = Optional[dict[str, str]]  # a server's whole environment; None for that of the tests


class Redis:
    def __init__(self, lab: Lab, *options: object, env: Settings = None) -> None:
        self.lab = lab
        self.port = free_port()
        self.server = lab.spawn("redis-server", "--port", self.port, "--bind", "127.0.0.1",
                                "--save", "", "--enable-debug-command", "yes",
                                "--logfile", "redis.log", *options, cwd=lab.folder, env=env)
        self.pid = self.server.pid
        wait_until(lambda: self.ask("ping") == "PONG", "redis")

    def ask(self, *words: object) -> str:
        return run("redis-cli", "-h", "127.0.0.1", "-p", self.port, *words).stdout.strip()

    def benchmark(self, *options: object) -> Child:
        return self.lab.spawn("redis-benchmark", "-h", "127.0.0.1", "-p", self.port, "--csv",
                              *options, process_group=0)

    def slow_log(self, command: str) -> int:
        """The nanoseconds that the latest slow call of a command took."""
        lines = self.ask("slowlog", "get", 100).splitlines()
        return 1000 * int(lines[lines.index(command) - 1])

    def statistics(self, command: str) -> dict[str, float]:
        for line in self.ask("info", "commandstats").splitlines():
            if line.startswith(f"cmdstat_{command}:"):
                pairs = (pair.split("=") for pair in line.split(":")[1].split(","))
                return {name: float(value) for name, value in pairs}
        return {"calls": 0}


class Postgres:
    """It will not run as root, so it gets a folder of its own that nobody can use."""

    def __init__(self, lab: Lab, *options: str, env: Settings = None) -> None:
        self.lab = lab
        self.tools = max(Path("/usr/lib/postgresql").glob("*/bin"))
        self.folder = tempfile.mkdtemp()
        user = pwd.getpwnam("nobody")
        os.chown(self.folder, user.pw_uid, user.pw_gid)
        as_user: dict[str, Any] = {"user": user.pw_uid, "group": user.pw_gid, "cwd": self.folder}
        self.place = ["-h", self.folder, "-p", "5432", "-U", "nobody"]
        assert run(self.tools / "initdb", "-N", "-A", "trust", "data", **as_user).returncode == 0
        self.server = lab.spawn(self.tools / "postgres", "-D", "data", "-k", self.folder, "-h", "",
                                "-p", "5432", "-F", "-c", "autovacuum=off", *options,
                                stderr=subprocess.DEVNULL, env=env, **as_user)
        lab.cleanups.append(self.stop)
        wait_until(lambda: self.ask("select 1") == "1", "postgres")
        self.pgbench("-i", "-q").finish()

    def ask(self, query: str) -> str:
        return run(self.tools / "psql", *self.place, "-XAtc", query, "postgres").stdout.strip()

    def pgbench(self, *options: object) -> Child:
        return self.lab.spawn(self.tools / "pgbench", *self.place, "-n", *options, "postgres",
                              stderr=subprocess.DEVNULL, process_group=0)

    def find_backend(self) -> int:
        query = ("select pid from pg_stat_activity where application_name = 'pgbench' "
                 "and query ~ '^(BEGIN|UPDATE|INSERT|END)'")
        return int(wait_until(lambda: self.ask(query), "pgbench to connect"))

    def connect(self) -> Child:
        session = self.lab.spawn(self.tools / "psql", *self.place, "-XAt", "postgres")
        assert session.process.stdin
        session.process.stdin.write(b"select 'ready';\n")
        session.expect("ready")
        return session

    def inserts(self) -> int:
        return int(self.ask("select sum(n_tup_ins) from pg_stat_user_tables"))

    def transactions(self) -> int:
        return int(self.ask("select txid_current()"))

    def stop(self) -> None:
        self.server.process.send_signal(signal.SIGQUIT)
        self.server.finish()
        shutil.rmtree(self.folder)


class Nginx:
    def __init__(self, lab: Lab, workers: int, env: Settings = None) -> None:
        self.lab = lab
        self.port = free_port()
        paths = "".join(f"{kind}_temp_path temp; "
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (lab.folder / "nginx.conf").write_text(
            f"daemon off; pid nginx.pid; worker_processes {workers}; events {{}}\n"
            f"http {{ {paths} access_log access.log;\n"
            f"server {{ listen 127.0.0.1:{self.port}; return 200 hello; }} }}\n")
        self.server = lab.spawn("/usr/sbin/nginx", "-p", lab.folder, "-c", "nginx.conf",
                                "-e", "error.log", env=env)
        self.pid = self.server.pid
        lab.cleanups.append(self.stop)
        wait_until(lambda: len(self.workers()) == workers, "nginx")

    def workers(self) -> set[int]:
        return set(children_of(self.pid))

    def logged(self) -> int:
        return (self.lab.folder / "access.log").read_bytes().count(b"\n")

    def load(self) -> Child:
        """A connection for each request, because a reload closes those that are kept alive."""
        return self.lab.spawn("wrk", "-t", 1, "-c", 8, "-d", "1h", "-H", "Connection: close",
                              f"http://127.0.0.1:{self.port}/")

    def stop(self) -> None:
        self.server.process.terminate()
        self.server.finish()
