"""Storage: archives of named variables, atomic writes and run directories."""
