"""Runs of results gates: another tool asked the cases, and its file is the evidence."""
