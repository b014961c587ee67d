"""How the time and memory of every public operation grow with ten times the rows."""
