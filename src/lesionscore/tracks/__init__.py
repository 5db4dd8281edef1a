"""One module for each built-in track, one for the tasks that sites declare, and the registry."""
