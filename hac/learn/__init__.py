"""The parts that every agent is made from."""
