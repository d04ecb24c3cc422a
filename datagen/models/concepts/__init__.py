"""Concepts: functions from attributes to a target. A type generates and compiles its explicit form."""
