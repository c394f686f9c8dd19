"""WordCount inside its tasks."""
