"""Two workers against one on a long run, and memory against the number of cases."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import COMMAND, quickest, repeated_kits, verdict


def main():
    with TemporaryDirectory() as scratch:
        folders = {cases: repeated_kits(Path(scratch, str(cases)), cases) for cases in (300, 3000)}

        def run(cases, workers):
            sides = folders[cases] / "reference", folders[cases] / "prediction"
            return quickest(
                1,
                COMMAND,
                "quick",
                "masks",
                *sides,
                "--out",
                Path(scratch, "out"),
                "--workers",
                workers,
                "--bootstrap",
                0,
            )

        few, one, two = run(300, 1), run(3000, 1), run(3000, 2)
        verdict(
            f"3,000 cases: {one.wall:.1f} s with one worker, {two.wall:.1f} s with two: "
            f"{one.wall / two.wall:.2f} times",
            one.wall >= 1.7 * two.wall,
        )
        verdict(
            f"{few.megabytes:.0f} MB for 300 cases, {one.megabytes:.0f} MB for 3,000",
            one.megabytes < 1.15 * few.megabytes,
        )
