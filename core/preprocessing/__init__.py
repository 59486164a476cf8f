"""Preprocessing steps, and the chain that applies them in order."""
