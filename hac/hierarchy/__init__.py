"""Hierarchical Actor-Critic (Levy, Konidaris, Platt and Saenko, 2019)."""
