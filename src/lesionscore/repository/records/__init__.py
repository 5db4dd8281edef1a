"""What a repository remembers: the ledger, history, status, diff and reproduce."""
