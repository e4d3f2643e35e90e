"""Builds a float graph from layers in no framework's terms. Every front end translates into this."""
