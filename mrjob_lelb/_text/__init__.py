"""The commands on lines of text: WordCount, and the sort of lines."""
