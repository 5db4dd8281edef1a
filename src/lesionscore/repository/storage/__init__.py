"""Git, DVC, transactions and recovery, and where each thing is kept."""
