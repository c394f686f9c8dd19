"""Users' mrjob jobs inside their tasks."""
