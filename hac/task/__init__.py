"""What a task is: its spaces, its goals and the worlds that simulate it."""
