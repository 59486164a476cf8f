"""Rendering code, one package per page."""
