"""bench/report.py, on made-up benchmarks."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import report
from report_figures import Benchmark, Run, compare, worst_gaps
from report_plots import draw


def read(*lines):
    benchmark = Benchmark("made-up", Run())
    benchmark.read(line.replace("|", "\t") for line in lines)
    return benchmark


def verdicts(*lines):
    return [row.verdict for row in compare(read(*lines).figures)]


@pytest.mark.parametrize("unit, ours, theirs, verdict", [
    ("ns/row", 10, 40, "4.0x faster"), ("ns p99", 15, 10, "1.50x SLOWER"), ("M rows/s", 10, 40, "4.0x SLOWER"),
    ("MB/s", 300, 2, "150x faster"), ("MB", 10, 40, "4.0x less"), ("syscalls", 3, 1, "3.0x MORE"),
    ("ms", 100, 103, "even"), ("faults", 0, 0, "even"), ("faults", 0, 5, "less"), ("faults", 5, 0, "MORE")])
def test_a_verdict_says_who_is_ahead(unit, ours, theirs, verdict):
    assert verdicts(f"w|SDK|{unit}|Eddy|{ours}", f"w|SDK|{unit}|C|{theirs}") == [verdict]


def test_a_ratio_taken_in_turns_does_not_count_for_a_variant():
    assert verdicts("w|SDK|ns|Eddy|10", "w|SDK|ns|C|10|2") == ["2.0x SLOWER"]
    assert verdicts("w|SDK|M/s|Eddy|10", "w|SDK|M/s|C|10|2") == ["2.0x faster"]
    assert verdicts("w|SDK|ns|Eddy|10", "w|SDK|ns|Eddy, shared|30", "w|SDK|ns|C|10|2") == ["2.0x SLOWER", "3.0x SLOWER"]


def test_a_reference_has_the_same_workload_interface_and_unit():
    assert verdicts("w|SDK|ns|Eddy|1", "v|SDK|ns|C|1", "w|script|ns|C|1", "w|SDK|us|Eddystone|1") == [
        "NO REFERENCE", *3 * ["NO EDDY FIGURE"]]


def test_rounds_count_by_their_median():
    assert verdicts(*(f"w|SDK|ns|Eddy|{value}" for value in (900, 10, 8)), "w|SDK|ns|C|20") == ["2.0x faster"]


def test_gaps_come_worst_first_and_once_for_a_workload():
    benchmark = read("a|SDK|ns|Eddy|2", "a|SDK|ns|C|1", "b|SDK|ns|Eddy|9", "b|SDK|ns|C|3", "b|SDK|ns|D|1",
                     "c|SDK|ns|Eddy|1", "c|SDK|ns|C|2")
    assert [(row.title, row.reference.who) for _, row in worst_gaps([benchmark])] == [("b", "D"), ("a", "C")]


@pytest.mark.parametrize("line", ["w|SDK|ns|Eddy", "w|SDK|ns|Eddy|fast", "w|SDK|ns|Eddy|nan", "w||ns|Eddy|1",
                                  "w|SDK|ns|Eddy|-1", "w|SDK|ns|C|1|inf"])
def test_a_malformed_line_is_a_failure(line):
    benchmark = read(line, "a remark")
    assert (benchmark.figures, benchmark.remarks, len(benchmark.failures)) == ([], ["a remark"], 1)


def test_many_bars_are_spread_over_pages(tmp_path):
    benchmark = read(*(f"job {number}|SDK|ns|{who}|{number + 1}" for number in range(50) for who in ("Eddy", "C")))
    pages = {path.name: set(ElementTree.parse(path).getroot().itertext()) for path in draw(benchmark, tmp_path)}
    assert list(pages) == ["made-up-ratios-1.svg", "made-up-ratios-2.svg"]
    assert all("made-up: Eddy against C (SDK, ns)" in texts for texts in pages.values())
    assert [sum(f"job {number}" in texts for texts in pages.values()) for number in range(50)] == 50 * [1]


def test_lines_on_standard_input_become_a_table():
    table = subprocess.check_output([sys.executable, report.__file__, "-"], text=True,
                                    input="sum\tSDK\tns\tEddy\t1234.5\nsum\tSDK\tns\tC\t2469\n")
    assert table.splitlines()[3].split() == ["sum", "SDK", "ns", "1,234", "C", "2,469", "2.0x", "faster"]


def test_a_run_outlives_a_failure_and_keeps_earlier_results(tmp_path, monkeypatch, capsys):
    def write(name, lines, status=0):
        script = tmp_path / name / "run.sh"
        script.parent.mkdir(exist_ok=True)
        script.write_text("#!/bin/sh\n" + "".join(f"echo '{line}'\n".replace("|", "\t") for line in lines) +
                          f"exit {status}\n")
        script.chmod(0o755)

    def run(commit, *names):
        monkeypatch.setattr(report, "describe_run", lambda build: Run(commit=commit))
        status = report.run_and_report(tmp_path, tmp_path, list(names))
        return status, {entry["name"]: entry for entry in json.loads((out / "report.json").read_text())}

    out = tmp_path / "bench-report"
    write("broken", ["sum|SDK|M rows/s|Eddy|5", "sum|SDK|M rows/s|C|10"], status=3)
    write("tail", [f"ping $1 <&>|SDK|ns p{percent}|{who}|{percent * scale}"
                   for percent in (50, 90, 99, 99.9) for who, scale in (("Eddy", 1), ("C", 2))])
    status, results = run("first")
    assert status == 1 and "broken FAILED: run.sh ended with status 3" in capsys.readouterr().out
    assert [ratio["lead"] for entry in results.values() for ratio in entry["ratios"]] == [0.5, 2, 2, 2, 2]
    assert (out / "broken-throughput-m-rows-s.svg").exists()
    curve = (out / "tail-ping-1-sdk-ns.svg").read_text()
    assert {"ping $1 <&> (SDK)", "p99.9"} <= set(ElementTree.fromstring(curve).itertext())
    assert "date" not in curve and str(tmp_path) not in curve

    write("broken", ["sum|SDK|ns|Eddy|5"])
    status, results = run("second", "broken")
    assert status == 0 and [entry["run"]["commit"] for entry in results.values()] == ["second", "first"]
    assert sorted(plot.name for plot in out.glob("*.svg")) == ["tail-ping-1-sdk-ns.svg", "tail-ratios.svg"]
    assert (out / "tail-ping-1-sdk-ns.svg").read_text() == curve
    page = (out / "report.md").read_text()
    assert "## tail\n\nFrom an earlier run" in page and page.count("earlier run") == 1 and "NO REFERENCE" in page
    assert run("third", "missing")[0] == 2
