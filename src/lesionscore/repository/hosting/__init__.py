"""What a site needs of a repository: an overview, sharing, and the worker that pushes uploads."""
