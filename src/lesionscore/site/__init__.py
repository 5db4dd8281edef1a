"""The web site: a thin face on the API, for teams, reviewers, leads and managers."""
