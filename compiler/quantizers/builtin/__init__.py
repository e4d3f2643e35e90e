"""The built-in quantizers, a family to a file. Every module here is loaded, and registers its own."""
