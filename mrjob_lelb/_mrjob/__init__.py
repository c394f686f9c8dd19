"""The only user of mrjob's private names, which is why mrjob is pinned."""
