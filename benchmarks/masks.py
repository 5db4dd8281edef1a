"""The KiTS pairs repeated to 100 cases, file to result, on one thread."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import cpu_of, repeated_kits, verdict
from benchmarks.mask_tools import (
    PEERS,
    at_an_edge,
    disagreements,
    inflating_alone,
    lesionscore,
    mikan_rs,
    write_labels,
)


def main():
    with TemporaryDirectory() as scratch:
        folder, small = (
            write_labels(repeated_kits(Path(scratch, str(cases)), cases)) for cases in (100, 2)
        )
        ours, values = cpu_of(lesionscore, [folder], [small], times=3)
        inflating, _ = cpu_of(inflating_alone, [folder], [small], times=3)
        print(f"lesionscore {ours:.2f} s; inflating alone {inflating:.2f} s")
        seconds = []
        for peer in PEERS:
            spent, theirs = cpu_of(peer, [folder], [small], times=3 if peer is PEERS[0] else 1)
            seconds.append(spent)
            if peer is mikan_rs:
                theirs |= {key: theirs[key][:1] for key in at_an_edge(folder) & theirs.keys()}
            wrong = (
                disagreements(values, theirs, 1e-4)
                if peer is mikan_rs
                else disagreements(values, theirs)
            )
            verdict(
                f"{peer.__name__} takes {spent:.1f} s, "
                f"and agrees on {len(theirs)} labels {wrong[:2] or ''}",
                not wrong,
            )
        verdict(
            f"{min(seconds) / ours:.1f} times the fastest peer, at least 10",
            10 * ours <= min(seconds),
        )
        verdict(f"{ours / inflating:.2f} times inflating; the aim is 1.5", ours <= 1.5 * inflating)
