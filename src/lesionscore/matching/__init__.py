"""The engine: candidates, assignment, suppression, outcomes and penalties. It knows no track."""
