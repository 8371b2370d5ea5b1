"""Policies as files that run without hac."""
