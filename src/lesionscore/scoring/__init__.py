"""The steps from gated inputs to a result, shared by the command, the stages and the API."""
