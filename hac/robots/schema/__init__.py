"""The tables of a task file, as users write them."""
