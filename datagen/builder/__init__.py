"""Writing of datasets and suites, with their manifests."""
