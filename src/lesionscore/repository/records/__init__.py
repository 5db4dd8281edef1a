"""What a repository remembers: its history, its results and their scorers."""
