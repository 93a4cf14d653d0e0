"""The tools that the local gate is compared with, one a module."""
