"""Tasks, goal spaces and the worlds that simulate them."""
