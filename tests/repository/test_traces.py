"""Clearing what the servers of a clone have kept."""

import sqlite3
from contextlib import closing

from lesionscore.repository.storage.traces import clear_prefect_logs


def test_logs_are_cleared_while_prefect_still_makes_its_tables(tmp_path):
    database = tmp_path / "prefect" / "prefect.db"
    database.parent.mkdir()
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript("CREATE TABLE log (message); INSERT INTO log VALUES ('CT7041')")
    assert b"CT7041" in database.read_bytes()
    clear_prefect_logs(tmp_path)
    assert b"CT7041" not in database.read_bytes()
