"""What the screen shows within the default budget, and how long the user is kept waiting."""

from support import PROFTOP, build
from test_files import ASKING_FOR_NAMES, ask_a_silent_debuginfod
from test_terminal import TIMED_REQUESTS, Tmux, expand_add_and_remove, suspend_resume_and_quit


def test_given_only_a_pid_requests_are_timed_and_a_hot_function_is_estimated(lab):
    demo, tmux = lab.start(build("demo.c")), Tmux(lab)
    tmux("send", f"{PROFTOP} -p {demo.pid} -d 200ms", "Enter")
    tmux.wait_for(TIMED_REQUESTS)
    tmux("send", "\\hash_byte", "Enter")
    tmux.wait_for(r"[>~][\d.]+[kMG]? .* hash_byte")
    tmux("send", "/hash_byte", "Enter", "d")
    tmux.wait_for("Too hot to trace all the time")
    suspend_resume_and_quit(tmux, demo)


def test_the_callees_of_an_expanded_row_fit_in_the_budget(lab):
    expand_add_and_remove(lab, lab.start(build("demo.c")))


def test_a_wait_just_after_an_exec_has_most_of_its_second(lab):
    report, _ = lab.launch([], "env", build("loading.c"), "wait", 1)
    assert report["wait_for_work"]["total_ns"] > 700e6


@ASKING_FOR_NAMES
def test_a_debuginfod_that_never_answers_costs_under_30_seconds(lab, words):
    result, seconds, _ = ask_a_silent_debuginfod(lab, words)
    assert result.returncode == 0 and seconds < 30
