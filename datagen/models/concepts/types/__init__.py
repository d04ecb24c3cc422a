"""Concept types. Each module defines a `TYPE`, which is discovered automatically."""
