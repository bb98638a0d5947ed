"""A fixture is rewritten as a build with other structs would have written it, or is damaged."""

import json
import lzma
import struct

import pytest

from support import run
from tapes import DECK, FIXTURES, fixture_path, play

FIRST_LINE = b"proftop tape 1\n"
HEAD = struct.Struct("<III")


class Tape:
    def __init__(self, path=fixture_path("tasks")):
        whole, at, self.items = lzma.decompress(path.read_bytes()), len(FIRST_LINE), []
        while at < len(whole):
            sizes, parts = HEAD.unpack_from(whole, at), []
            at += HEAD.size
            for size in sizes:
                parts.append(bytearray(whole[at:at + size]))
                at += size
            self.items.append(parts)
        self.layouts = json.loads(self.items.pop(0)[1])
        self.types, self.enums = self.layouts["types"], self.layouts["enums"]
        self.record_fields = self.types["INPUT_RECORD"]["fields"]

    def records(self):
        return [data for name, data, _ in self.items if name == b"INPUT_RECORD"]

    def record_types(self):
        """Each with the start of the paths of its struct record's fields."""
        return [(layout, "head." * (name != "INPUT_RECORD")) for name, layout in self.types.items()
                if "RECORD" in name]

    def write(self, path):
        items = [[b"LAYOUTS", json.dumps(self.layouts).encode(), b""], *self.items]
        path.write_bytes(FIRST_LINE + b"".join(HEAD.pack(*map(len, parts)) + b"".join(parts)
                                               for parts in items))
        return path


def pad_records(tape):
    for layout, _ in tape.record_types():
        layout["size"] += 8
        for field in layout["fields"].values():
            field["offset"] += 8
    for record in tape.records():
        record[:0] = b"\xff" * 8


def swap_ip_and_sp(tape):
    ip, sp = (slice(at := tape.record_fields[name]["offset"], at + 8) for name in ("ip", "sp"))
    for layout, head in tape.record_types():
        fields = layout["fields"]
        fields[f"{head}ip"], fields[f"{head}sp"] = fields[f"{head}sp"], fields[f"{head}ip"]
    for record in tape.records():
        record[ip], record[sp] = record[sp], record[ip]


def renumber_kinds(tape):
    tape.enums["record_kind"] = {name: 99 - value
                                 for name, value in tape.enums["record_kind"].items()}
    at = tape.record_fields["kind"]["offset"]
    for record in tape.records():
        record[at] = 99 - record[at]


def widen_thread_ids(tape):
    """They move to eight new bytes at the front."""
    pad_records(tape)
    at = tape.record_fields["tid"]["offset"]
    for layout, head in tape.record_types():
        layout["fields"][f"{head}tid"].update(offset=0, size=8)
    for record in tape.records():
        record[:8] = record[at:at + 4] + bytes(4)
        record[at:at + 4] = bytes(4)


def lack_a_field(tape):
    """It is 0 throughout this run."""
    for layout, head in tape.record_types():
        del layout["fields"][f"{head}fiber"]


@pytest.mark.parametrize("change", [pad_records, swap_ip_and_sp, renumber_kinds, widen_thread_ids,
                                    lack_a_field])
def test_other_layouts_give_the_same_report(tmp_path, change):
    tape = Tape()
    change(tape)
    assert play(tape.write(tmp_path / "tape"), tmp_path / "changed.json").read_text() \
        == play(fixture_path("tasks"), tmp_path / "plain.json").read_text()


def rename(names, old, new):
    names[new] = names.pop(old)


def overflow_thread_ids(tape):
    widen_thread_ids(tape)
    tape.records()[0][7] = 1


def forget_frame_rules(tape):
    tape.items = [item for item in tape.items if b"frame_rule_find" not in item[2]]


PROBLEMS = {
    "has no old_cpu in INPUT_RECORD":
        (0, lambda tape: rename(tape.record_fields, "cpu", "old_cpu")),
    "cannot answer": (0, forget_frame_rules),
    "has RECORD_OLD, which this build does not know":
        (1, lambda tape: rename(tape.enums["record_kind"], "RECORD_ENTRY", "RECORD_OLD")),
    "has INPUT_OLD, which this build does not know":
        (1, lambda tape: tape.items.insert(20, [b"INPUT_OLD", b"", b""])),
    "time of INPUT_RECORD has another type":
        (1, lambda tape: tape.record_fields["time"].update(kind="real")),
    "share their bytes in another way":
        (1, lambda tape: tape.record_fields["probe.site"].update(offset=0)),
    "tid of INPUT_RECORD is now too narrow": (1, overflow_thread_ids),
    "INPUT_TICK has data, but no type": (1, lambda tape: tape.types.pop("INPUT_TICK")),
    "layouts are damaged": (1, lambda tape: tape.record_fields["time"].update(offset=9999)),
    "a record has a wrong kind or size": (1, lambda tape: tape.records()[0].append(0)),
    "ends before its run's first interval": (1, lambda tape: tape.items.clear()),
}


@pytest.mark.parametrize("message", PROBLEMS)
def test_what_does_not_carry_over_is_named(tmp_path, message):
    status, change = PROBLEMS[message]
    tape = Tape()
    change(tape)
    result = run(DECK, "play", tape.write(tmp_path / "tape"), "-")
    assert result.returncode == status and message in result.stderr, result.stderr


@pytest.mark.parametrize("damage, message", [
    (lambda packed: b"", "is not a tape"),
    (lambda packed: b"proftop tape 2\n", "another format"),
    (lambda packed: lzma.decompress(packed)[:500], "it lacks its layouts"),
    (lambda packed: packed[:-500], "is damaged"),
])
def test_a_file_that_is_no_whole_tape_is_refused(tmp_path, damage, message):
    (tmp_path / "tape").write_bytes(damage(fixture_path("tasks").read_bytes()))
    result = run(DECK, "play", tmp_path / "tape", "-")
    assert result.returncode == 1 and message in result.stderr, result.stderr


def test_a_tape_that_is_cut_off_plays_up_to_its_last_whole_interval(tmp_path):
    whole = fixture_path("quiet_thread")
    (tmp_path / "tape").write_bytes(lzma.decompress(whole.read_bytes())[:-3])
    reports = [json.loads(play(tape, tmp_path / "report.json").read_text())
               for tape in (tmp_path / "tape", whole)]
    assert reports[0]["intervals"] == {name: column[:-1]
                                       for name, column in reports[1]["intervals"].items()}


def test_no_fixture_holds_a_file():
    for path in FIXTURES.glob("*.tape.xz"):
        names = {bytes(name) for name, _, _ in Tape(path).items}
        assert b"STEP_OUTLINE" in names and not {b"ANSWER_FILE", b"ANSWER_DEBUG_FILE"} & names
