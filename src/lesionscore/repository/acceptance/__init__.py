"""The acceptance suites, and the facts about each package that they judge."""
