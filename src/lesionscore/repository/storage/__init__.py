"""Git, DVC, the ledger, transactions and recovery, and where each thing is kept."""
