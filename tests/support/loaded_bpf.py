"""The BPF programs and maps of a proftop that a test has started."""

import json
import re
from pathlib import Path

from support import Row, run

# Debian keeps it in sbin. Ubuntu's is a wrapper that wants the running kernel's package.
BPFTOOL = [*Path("/usr/lib/linux-tools").glob("*/bpftool"), *Path("/usr/sbin").glob("bpftool"),
           "bpftool"][0]


def bpftool(*arguments: object) -> str:
    result = run(BPFTOOL, *arguments)
    assert result.returncode == 0, result.stderr + result.stdout
    return result.stdout


def loaded(pid: int, kind: str) -> list[Row]:
    """The kind is "prog" or "map"."""
    listing = run("grep", "-rhs", f"^{kind}_id:", f"/proc/{pid}/fdinfo").stdout
    return [json.loads(bpftool("-j", kind, "show", "id", number))
            for number in set(re.findall(r"\d+", listing))]


class Map:
    def __init__(self, pid: int, name: str) -> None:
        [self.id] = (item["id"] for item in loaded(pid, "map") if item.get("name") == name)

    def entries(self) -> dict[bytes, bytes]:
        return {bytes(int(byte, 16) for byte in entry["key"]):
                bytes(int(byte, 16) for byte in entry["value"])
                for entry in json.loads(bpftool("-j", "map", "dump", "id", self.id))
                if isinstance(entry["value"], list)}

    def put(self, key: bytes, value: bytes) -> None:
        bpftool("map", "update", "id", self.id, "key", *key, "value", *value)

    def delete(self, key: bytes) -> None:
        bpftool("map", "delete", "id", self.id, "key", *key)
