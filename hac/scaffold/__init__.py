"""`hac new`: from a model alone to a commented task file."""
