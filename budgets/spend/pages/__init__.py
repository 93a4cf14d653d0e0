"""The Cost and Calls pages."""
