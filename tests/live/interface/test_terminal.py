"""The real binary on a real terminal."""

import http.server
import json
import os
import re
import signal
import threading

import pytest

from support import EXACT, PROFTOP, ROOT, Report, breakpoints, build, run, wait_until
from terminal import Terminal
from tiers import full


@pytest.fixture
def demo(lab):
    return lab.start(build("demo.c"))


class Tmux:
    """A shell in a tmux server of its own."""

    def __init__(self, lab):
        self.socket = lab.folder / "tmux"
        self("new", "-d", "-x", 100, "-y", 30, "env LC_ALL=C.UTF-8 PS1='shell> ' bash --norc")
        lab.cleanups.append(lambda: self("kill-server"))

    def __call__(self, *words):
        return run("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words).stdout

    def wait_for(self, pattern):
        wait_until(lambda: re.search(pattern, self("capture-pane", "-p"), re.M), pattern)


TIMED_REQUESTS = r"\d+(\.\d+)? +~?[\d.]+ [mu]s .*▾ handle_request"


def suspend_resume_and_quit(tmux, demo):
    tmux("send", "C-z")
    tmux.wait_for("Stopped")
    assert breakpoints(demo.pid, "demo") == 0
    tmux("send", "fg; echo resumed and ended with $?", "Enter")
    tmux.wait_for(r"\[1 Tree\]")
    wait_until(lambda: breakpoints(demo.pid, "demo"), "the probes to come back")
    tmux("send", "q")
    tmux.wait_for("^resumed and ended with 0")
    assert breakpoints(demo.pid, "demo") == 0


def test_a_session_in_tmux(lab, demo):
    tmux = Tmux(lab)
    tmux("send", f"{PROFTOP} -p {demo.pid} -d 200ms -f handle_request --overhead off", "Enter")
    tmux.wait_for(TIMED_REQUESTS)
    tmux("resize-window", "-x", 160, "-y", 40)
    tmux.wait_for(r"P99 +MAX")
    suspend_resume_and_quit(tmux, demo)


def expand_add_and_remove(lab, demo, *options):
    terminal = Terminal(lab, PROFTOP, "-p", demo.pid, "-d", "100ms", "-f", "render_thumbnail",
                        *options)
    terminal.wait_for("render_thumbnail")
    terminal.type("/render_th\r-+")
    terminal.wait_for(r"[\d.]+ [mu]s [ ▁-█]+ +[▸▾]? +decode_image")
    terminal.wait_for(r"traced [4-9]")
    terminal.type("acachelook")
    terminal.wait_for(r"│ cache_lookup +demo")
    terminal.type("\r")
    terminal.wait_for(r"\d +~?[\d.]+ us [ ▁-█]+ +[▸▾]? cache_lookup")
    terminal.type("/cache_look\rxd")
    terminal.wait_for("you stopped tracing it")
    terminal.type(f"e\x15{lab.folder}/out.svg\r")
    terminal.wait_for(r"Wrote|as svg")
    assert (lab.folder / "out.svg").read_text().endswith("</svg>\n")
    assert terminal.quit() == 0


@pytest.mark.threads
def test_expanding_adding_and_removing_change_what_is_traced(lab, demo):
    expand_add_and_remove(lab, demo, *EXACT)


@pytest.mark.threads
@pytest.mark.full
def test_a_stalled_download_shows_progress_and_blocks_nothing(lab):
    original, program = build("demo.c", "-g", "-Wl,--build-id"), lab.folder / "demo"
    run("objcopy", "--strip-all", original, program)
    body = original.read_bytes()
    build_id = run("readelf", "-n", program).stdout.split("ID: ")[1][:40]
    may_finish = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if build_id not in self.path:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body[:10240])
            may_finish.wait()
            self.wfile.write(body[10240:])

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    lab.cleanups += [may_finish.set, server.shutdown]
    terminal = Terminal(lab, PROFTOP, "-p", lab.start(program).pid, env={
        "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*",
        "DEBUGINFOD_CACHE_PATH": str(lab.folder / "cache")})
    terminal.wait_for(r"downloading names for demo: 10\.0 KiB of")
    terminal.type("2")
    terminal.wait_for(r"\[2 Operators\](.|\n)*demo\+0x")
    may_finish.set()
    terminal.wait_for("decode_image")


@pytest.mark.threads
def test_details_have_the_source_line(lab):
    target = lab.start(build("demo.c", "-g"))
    terminal = Terminal(lab, PROFTOP, "-p", target.pid, "-f", "handle_request")
    terminal.wait_for("handle_request")
    terminal.type("/handle_req\rd")
    terminal.wait_for(r"source demo\.c:\d+")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGSEGV, "q", *full(
    signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGABRT, "\033[21~")])
def test_the_terminal_is_restored_on_every_way_out(lab, demo, ending):
    terminal = Terminal(lab, "prlimit", "--core=0", PROFTOP, "-p", demo.pid)
    terminal.wait_for("handle_request")
    assert not terminal.is_restored()
    if isinstance(ending, str):
        terminal.type(ending)
    else:
        terminal.child.process.send_signal(ending)
    terminal.wait_for_exit()
    assert terminal.is_restored()


def test_it_leaves_when_the_terminal_goes(lab, demo):
    terminal = Terminal(lab, "env", "--ignore-signal=HUP", PROFTOP, "-p", demo.pid)
    terminal.wait_for("handle_request")
    terminal.hang_up()
    assert terminal.child.process.wait(timeout=30) == 0


def test_no_colour_and_no_utf8(lab, demo):
    terminal = Terminal(lab, PROFTOP, "-p", demo.pid, env={"NO_COLOR": "1", "LC_ALL": "C"})
    terminal.wait_for("- handle_request")
    assert terminal.raw.isascii() and not re.search(rb"\033\[(\d+;)*[34][0-8][;m]", terminal.raw)


def test_an_unknown_terminal_is_an_error(lab, demo):
    terminal = Terminal(lab, PROFTOP, "-p", demo.pid, env={"TERM": "no-such"})
    assert terminal.wait_for_exit() == 1 and "use -b" in terminal.text().replace("\n", "")


def test_a_commands_output_waits_and_its_last_figures_stay(lab):
    terminal = Terminal(lab, PROFTOP, "-f", "leaf", "--overhead", "off", "--", build("shape.c"))
    terminal.wait_for("exited with status 0")
    terminal.wait_for(r"\bleaf")
    assert "ns_leaf" not in terminal.text()
    assert terminal.quit() == 0
    assert terminal.raw.index(b"leaf 1000") > terminal.raw.rindex(b"\033[?1049l")


def test_quitting_waits_for_an_export_and_tells_if_it_failed(lab, demo):
    terminal = Terminal(lab, PROFTOP, "-p", demo.pid)
    terminal.wait_for("handle_request")
    os.mkfifo(lab.folder / "pipe")
    for path in (lab.folder / "pipe", lab.folder / "out.json", "/no/such/folder/out.json"):
        terminal.type(f"e\x15{path}\r")
    terminal.type("q")
    assert terminal.wait_for_exit() == 0
    assert Report(lab.folder / "out.json").nodes("handle_request")
    last_words = terminal.raw[terminal.raw.rindex(b"\033[?1049l"):]
    assert b"/no/such/folder" in last_words and b"is a pipe" in last_words


@pytest.mark.threads
def test_a_trace_is_whole_when_the_screen_is_up(lab):
    path = lab.folder / "out.trace"
    terminal = Terminal(lab, PROFTOP, "-f", "leaf", *EXACT, "-o", path, "--", build("shape.c"))
    terminal.wait_for("exited with status 0")
    assert terminal.quit() == 0
    events = json.loads(path.read_text())["traceEvents"]
    assert sum(event["name"] == "leaf" for event in events) == 1000


def test_q_ends_a_command(lab):
    terminal = Terminal(lab, PROFTOP, "--", build("demo.c"))
    pid = terminal.wait_for(r"demo (\d+) .*cpu").group(1)
    assert terminal.quit() == 0
    assert run("test", "-e", f"/proc/{pid}").returncode == 1


def test_a_recording_has_every_view_and_steps_through_its_run(lab):
    terminal = Terminal(lab, PROFTOP, "-r", ROOT / "tests" / "recordings" / "version1.db")
    for keys, text in (("", "loading"), ("2", "SELF%"), ("3", "time per second"),
                       ("4", r"\[4 Callers\]"), ("5", "TRACED CALL"),
                       ("1" + "[" * 50, r"at 0:00\.00"), ("a", "This is a recording")):
        terminal.type(keys)
        terminal.wait_for(text)
    assert terminal.quit() == 0 and terminal.is_restored()
