"""`<bayesnet>`: a random network, or one from a file."""
