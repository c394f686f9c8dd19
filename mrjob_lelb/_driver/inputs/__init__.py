"""From the paths that the user gave to the splits that maps read."""
