"""Label review: a queue of doubtful places, the reviewers' answers, and the next label version."""
