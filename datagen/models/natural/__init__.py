"""The `<natural>` element: columns that resemble those of real datasets."""
