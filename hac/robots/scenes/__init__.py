"""From those tables to a scene: its boxes and walls, roles, starts and goals."""
