"""Choosing among candidate estimates."""
