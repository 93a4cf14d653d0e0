"""The conventions that every API route shares: keys, errors, camelCase, paging and idempotency."""
