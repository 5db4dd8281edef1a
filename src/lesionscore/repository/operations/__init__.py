"""Running a repository: Prefect, alerts, the example watch, init and upgrade."""
