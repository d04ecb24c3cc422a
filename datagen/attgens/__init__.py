"""Attribute generators: the `<attgen>` types and their compilation."""
