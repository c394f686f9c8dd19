"""From the tasks' parts to the published result."""
