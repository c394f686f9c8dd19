"""What `sort`, `group` and `join` share: the options of a table, finding its header, and its numbers."""
