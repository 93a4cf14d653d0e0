"""Getting in and out of an organization: set-up, sign-in, invitations, roles and API keys."""
