"""Telling people what has happened: the texts, the channels, and their delivery."""
