"""From a result's rules to the track or protocol that computes its metrics."""

from importlib import import_module

from lesionscore.rules.model import Rules
from lesionscore.tracks.base import Track
from lesionscore.tracks.registry import track_for

# Each is imported only when it is needed, since some load compiled code.
PROTOCOL_CLASSES = {"luna16": "Luna16", "coco": "Coco", "picai": "Picai"}


def scorer_of(rules: Rules) -> Track:
    """A built-in track, a declared task or a public protocol."""
    if rules.track not in PROTOCOL_CLASSES:
        return track_for(rules)
    module = import_module(f"lesionscore.protocols.{rules.track}")
    protocol: Track = getattr(module, PROTOCOL_CLASSES[rules.track])(rules)
    return protocol
