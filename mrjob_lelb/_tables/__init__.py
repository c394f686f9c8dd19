"""The commands on tables: sort by fields, group and join."""
