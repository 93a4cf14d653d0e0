"""Programs that are run by path in a process of their own. They import the standard library alone."""
