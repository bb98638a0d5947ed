"""What tests/kernels/init has left behind in a guest of another kernel."""

import base64
import io
import os
import tarfile
from pathlib import Path

from support import Report, truth_of, without_times

KERNELS = os.environ.get("KERNELS", "6.1 6.12 6.18").split()


def unpack_results(work: Path, version: str, folder: Path) -> Path:
    print((work / version / "console").read_text(errors="replace"))
    packed = base64.b64decode((work / version / "results").read_bytes())
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        for member in archive:
            if file := archive.extractfile(member):
                (folder / Path(member.name).name).write_bytes(file.read())
    assert (folder / "release").read_text().startswith(f"{version}.")
    return folder


def unharmed(results: Path, program: str) -> tuple[Report, dict[str, int]]:
    traced, plain = ((results / f"{program}.{way}").read_text() for way in ("traced", "plain"))
    messages = (results / f"{program}.messages").read_text()
    assert without_times(traced) == without_times(plain), messages
    return Report(results / f"{program}.json", messages), truth_of(traced)


def attached(results: Path, name: str) -> tuple[Report, dict[str, int]]:
    messages = (results / f"{name}.messages").read_text()
    assert (results / f"{name}.json").exists(), messages
    report = Report(results / f"{name}.json", messages)
    assert report.data["lost_events"] == 0
    return report, truth_of((results / f"{name}.truth").read_text())
