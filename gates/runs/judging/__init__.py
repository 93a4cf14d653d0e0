"""Runs of judge gates: answers are stored as they come, and workers have a model grade them."""
