"""How one bundle differs from another. A change weakens unless it is known to be harmless."""
