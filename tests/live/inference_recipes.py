"""The README's recipes for inference engines, which are large. `make test-inference` runs this."""

import re
from pathlib import Path

from layers import compare_layers
from llama_model import write_model
from pythons import sums_by_path
from support import EXACT, PROFTOP, ROOT, Lab, Report, Row, run, source_of


def conda_program(package: str, name: str) -> Path:
    program = ROOT / "build/conda" / package / "bin" / name
    assert program.exists(), f"{package} comes from conda-forge; run make test-inference"
    return program


def ranked(report: Report) -> list[Row]:
    """As the table of named operators has them."""
    return sorted((row for row in report.operators if row["named_self_ns"]),
                  key=lambda row: -int(row["named_self_ns"]))


def test_the_top_operators_of_pytorch_are_those_of_its_own_profiler(lab: Lab) -> None:
    target = lab.start(conda_program("pytorch-cpu", "python"), source_of("torch_model.py"))
    report, truth = lab.trace(target, "-f", "at::_ops::*::call")
    del truth["ready"]
    expected = sorted(truth, key=lambda name: -truth[name])[:5]
    top = ranked(report)[:5]
    for row, name in zip(top, expected):
        print(row["name"], row["named_self_ns"], row["team_ns"], row["spin_ns"], name, truth[name])
    # An overload has a suffix, as add_Tensor has for aten::add.
    assert sorted(re.sub(r"at::_ops::(\w+?)(_[A-Z]\w*)?::call", r"\1", row["name"])
                  for row in top) == sorted(expected)
    addmm = report["at::_ops::addmm::call"]
    assert addmm["team_ns"] > 0.5 * (addmm["cpu_ns"] - addmm["spin_ns"])


def test_a_pytorch_kernel_has_exact_calls_under_its_python_callers(lab: Lab) -> None:
    cases = source_of("python_cases.py")
    target = lab.start(conda_program("pytorch-cpu", "python"), cases, "layers")
    report, _ = lab.trace(target, "-f", "sgemm_", *EXACT)
    assert sums_by_path(report, cases.name, "sgemm_", "calls", "Linear.forward") == {
        "<module> > layers > layers.<locals>.attend > sgemm_": 20,
        "<module> > layers > layers.<locals>.feed_forward > Linear.forward > sgemm_": 40}


def test_the_layers_of_a_pytorch_model_have_their_shares(lab: Lab) -> None:
    table, intervals = compare_layers(lab, conda_program("pytorch-cpu", "python"), "torch")
    print(table, intervals)
    assert table <= 3 and max(intervals) <= 3


def test_the_top_operators_of_llama_cpp(lab: Lab) -> None:
    model, path = lab.folder / "random.gguf", lab.report_path()
    write_model(model)
    result = run(PROFTOP, "-b", "-o", path, "-f", "ggml_compute_forward_*", "--",
                 conda_program("llama.cpp", "llama-bench"), "-m", model, "-t", 2, "-p", 0,
                 "-n", 128, "-r", 2)
    assert result.returncode == 0 and "tg128" in result.stdout, result.stderr
    top = ranked(Report(path))
    names = [row["name"].removeprefix("ggml_compute_forward_") for row in top]
    print(names)
    assert names[0] == "mul_mat"
    assert top[0]["named_self_ns"] > sum(row["named_self_ns"] for row in top[1:])
    for kind in ("rope", "rms_norm", "soft_max", "glu"):
        assert any(name.startswith(kind) for name in names)
