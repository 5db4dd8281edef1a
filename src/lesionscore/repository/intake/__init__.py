"""What enters and leaves a repository: push, the policy, retire and register."""
