"""Stepping a task's simulations, and measuring what happens in them."""
