"""Who exists and what each may do: users, organizations, projects, memberships, keys and roles."""
