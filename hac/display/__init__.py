"""Pictures of what a policy does, and of how a run went."""
