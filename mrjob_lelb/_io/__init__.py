"""File systems, codecs and formats."""
