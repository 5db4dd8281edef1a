"""Other programs' per-case JSON files, read by a layout file."""
