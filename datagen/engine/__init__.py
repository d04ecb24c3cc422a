"""Compilation of a `<dataset>`, and sampling of its rows."""
