"""Reads a robot's model as its makers publish it, and mends it."""
