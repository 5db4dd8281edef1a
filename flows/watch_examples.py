"""Check each track's official example files. A change freezes the track and raises an alert."""

from pathlib import Path

from prefect import flow

from lesionscore.repository.flow_steps import show_faults, step
from lesionscore.repository.watch import watch

ROOT = Path(__file__).resolve().parents[1]


@flow(name="watch_examples")
def watch_examples() -> dict[str, str]:
    states = {check.track: check.state for check in step("watch", watch, ROOT)}
    show_faults({track: state for track, state in states.items() if state == "unreachable"})
    return dict(states)
