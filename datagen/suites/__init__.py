"""Suites: designed families of datasets."""
