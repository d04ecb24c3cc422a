"""Resolution of a path, XML text, directory or DataFrame to datasets."""
