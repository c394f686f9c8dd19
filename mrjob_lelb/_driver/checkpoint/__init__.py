"""Keeping finished work for a later run, and knowing when it is stale."""
