"""One program gives the same calls and paths, however it is built."""

import pytest

from builds import UNKNOWN, Recipe, pairwise, paths_to
from support import EXACT, functions
from tiers import full

OWN = {"main", "serve", "request", "parse", "dispatch", "fetch", "lookup", "checksum", "order",
       "compare", "rest", "helper", "notify", "on_signal"}
REQUEST = "main > serve > request"
FAR_APART = [Recipe("gcc", "O2", "bfd", "now", "glibc", "pie", "eh_frame"),
             Recipe("clang", "O2", "lld", "lazy", "musl", "static", "none")]


def check_paths(report, truth):
    calls = truth["request"]
    assert paths_to(report, "checksum", OWN) == {
        f"{REQUEST} > parse > checksum": calls,
        f"{REQUEST} > dispatch > fetch > lookup > checksum": calls,
        "helper > checksum": 1}
    assert paths_to(report, "compare", OWN) == {f"{REQUEST} > order > compare": truth["compare"]}
    assert paths_to(report, "rest", OWN) == {f"{REQUEST} > rest": calls}
    assert paths_to(report, "on_signal", OWN) == {
        "helper > notify > [signal handler] > on_signal": 1}
    assert all(node["path"][0] == "_start" for node in report.nodes("rest"))


@pytest.mark.parametrize("recipe", [*FAR_APART, *full(*pairwise())], ids=str)
def test_the_same_calls_and_paths(lab, recipe):
    traced = ["checksum", "compare", "rest", "on_signal"]
    report, truth = lab.launch(functions(*(f"{name}@exe" for name in traced)) + EXACT,
                               recipe.build("known.c"))
    check_paths(report, truth)
    for name in traced:
        row = report[name]
        assert (row["unwound"], row["cut"], row["running"], row["exact"]) == (0, 0, 0, True), name
    assert report["rest"]["min_ns"] >= 1_900_000
    assert not [node["path"] for node in report.tree
                if UNKNOWN in node["path"] and OWN & set(node["path"])]
