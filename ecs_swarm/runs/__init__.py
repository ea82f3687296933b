"""Whole jobs, each a plain call and a command: run, resume, replay and sweep."""
