"""Counts in, plan out. Pure: nothing here knows mrjob."""
