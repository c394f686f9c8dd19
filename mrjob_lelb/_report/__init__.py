"""Plans and reports as text, JSON and HTML."""
