"""Reads a TVMScript report as a case. It parses the text, and never runs it."""
