"""Backups that either database can write and either can read, which is also how an install moves between them."""
