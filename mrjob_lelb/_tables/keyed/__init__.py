"""What `group` and `join` share: keys as bytes, new rows in the input's format, and the first by a rank."""
