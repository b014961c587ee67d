"""The stack and the forest against other learners."""
