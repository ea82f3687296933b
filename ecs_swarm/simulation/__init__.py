"""Worlds, swarms, particles and systems: the ECS as its users see it."""
