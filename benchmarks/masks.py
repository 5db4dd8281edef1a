"""The KiTS pairs repeated to 100 cases, file to result, on one thread."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import cpu_of, repeated_kits, verdict
from benchmarks.mask_tools import (
    at_an_edge,
    disagreements,
    exacta,
    inflating_alone,
    lesionscore,
    mikan_rs,
    write_labels,
)


def main():
    with TemporaryDirectory() as scratch:
        folder, ten, small = (
            write_labels(repeated_kits(Path(scratch, str(cases)), cases)) for cases in (100, 10, 2)
        )
        ours, values = cpu_of(lesionscore, [folder], [small], times=3)
        spent, theirs = cpu_of(exacta, [folder], [small])
        verdict(
            f"100 cases: {ours:.2f} s, exacta {spent:.1f} s: {spent / ours:.1f} times, at least 10",
            10 * ours <= spent and not disagreements(values, theirs),
        )
        inflating, _ = cpu_of(inflating_alone, [folder], [small], times=3)
        verdict(
            f"inflating alone takes {inflating:.2f} s: {ours / inflating:.1f} times, at most 2.5",
            ours <= 2.5 * inflating,
        )

        (ours, values), (spent, theirs) = (
            cpu_of(tool, [ten], [small]) for tool in (lesionscore, mikan_rs)
        )
        theirs |= {key: theirs[key][:1] for key in at_an_edge(ten) & theirs.keys()}
        agree = not disagreements(values, theirs, 1e-4)
        verdict(f"10 cases: {ours:.2f} s, mikan-rs {spent:.1f} s", agree and 10 * ours <= spent)
