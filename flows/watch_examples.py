"""Check each track's official example files. A change freezes the track and raises an alert."""

from pathlib import Path

from prefect import flow

from lesionscore.repository.watch import watch

ROOT = Path(__file__).resolve().parents[1]


@flow(name="watch_examples")
def watch_examples() -> dict[str, str]:
    return {sighting.track: sighting.state for sighting in watch(ROOT)}
