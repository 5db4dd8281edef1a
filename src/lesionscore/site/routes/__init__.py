"""The routes. `access.RULES` says who may use each."""
