"""The jobs that the command offers, as plain functions."""
