"""One-to-one assignment and suppression. Knows no file and no track."""
