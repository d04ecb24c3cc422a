"""High-level elements. Each expands to explicit elements, which the one engine samples."""
