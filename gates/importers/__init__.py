"""Reads the result files of other tools. Each tool is one module, named in the table in `formats`."""

from gates.importers.formats import read_results
from gates.importers.rows import ResultsFile, Row

__all__ = ["ResultsFile", "Row", "read_results"]
