"""The one way from gated inputs to a result: align, match, measure and estimate."""
