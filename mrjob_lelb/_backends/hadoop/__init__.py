"""The backend for unmodified Hadoop clusters, from 0.20.2 to 3.x."""
