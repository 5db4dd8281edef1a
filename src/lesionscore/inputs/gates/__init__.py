"""What a package or a submission must pass, alone and against each other."""
