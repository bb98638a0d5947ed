"""Each mapping gets the names of its own file, and each thread the top of its own stack."""

import shutil
from pathlib import Path

import pytest

from exports import start_recording, wait_until_counting
from support import EXACT, PROFTOP, Report, breakpoints, build, functions, run, truth_of, wait_until

NAMES = ["first", "second"]


def make_library(folder, name):
    path = folder / f"lib{name}.so"
    run("gcc", "-shared", "-fPIC", "-xc", "-", "-o", path, stdin=None,
        input=f"int count; void {name}(void) {{ count++; }}").check_returncode()
    return path


def check_own_names(lab, libraries, swapping_ms):
    target = lab.start(build("swapping.c"), swapping_ms, *libraries)
    proftop, recording = start_recording(lab, target.pid, *functions(*NAMES), *EXACT)
    target.go()
    target.expect("ready")
    wait_until(lambda: all(breakpoints(target.pid, path.name) >= 2 for path in libraries), "probes")
    for name in NAMES:
        wait_until_counting(recording, name)
    target.go()
    truth = truth_of(target.finish())
    report = proftop.report()
    for name in NAMES:
        assert report[name]["module"] == f"lib{name}.so"
        assert report[name]["calls"] == truth["calls"]


@pytest.mark.parametrize("attempt", [0, *(pytest.param(n, marks=pytest.mark.full) for n in (1, 2))])
def test_libraries_that_keep_taking_each_others_place(lab, attempt):
    check_own_names(lab, [make_library(lab.folder, name) for name in NAMES], 200)


@pytest.mark.full
def test_libraries_with_one_inode_number_in_two_btrfs_subvolumes(lab):
    image, volume = lab.folder / "image", lab.folder / "volume"
    volume.mkdir()
    run("truncate", "-s", "120M", image).check_returncode()
    run("mkfs.btrfs", "-q", image).check_returncode()
    mounting = run("mount", "-o", "loop", image, volume)
    image.unlink()
    if mounting.returncode:
        pytest.skip(f"btrfs cannot be mounted here: {mounting.stderr}")
    lab.cleanups.append(lambda: run("umount", "-l", volume).check_returncode())
    libraries = []
    for name in NAMES:
        run("btrfs", "subvolume", "create", volume / name).check_returncode()
        libraries.append(Path(shutil.copy(make_library(lab.folder, name), volume / name)))
    assert libraries[0].stat().st_ino == libraries[1].stat().st_ino
    check_own_names(lab, libraries, 0)


def test_a_thread_has_its_own_top_when_the_main_stack_is_near(lab):
    path = lab.report_path()
    run("setarch", "-R", PROFTOP, "-b", "-o", path, "-f", "leaf", "--",
        build("thread_top.c")).check_returncode()
    assert Report(path).calls("worker", "huge", "leaf") == 1
