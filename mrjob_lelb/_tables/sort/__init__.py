"""`sort`: its keys, and its kernel for Arrow batches. Lines of text keep their bytes, in `_text/sort`."""
