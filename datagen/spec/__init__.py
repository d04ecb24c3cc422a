"""The spec language: XML parsing, declarations, validation, parameters and expressions."""
