"""Trying a combiner or a `@splittable` on sampled groups, before the job relies on it."""
