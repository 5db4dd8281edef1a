"""Running a repository: Prefect, reports, reproduce, erase, the example watch, init and upgrade."""
