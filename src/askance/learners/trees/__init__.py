"""Learners made of decision trees, and the kernels that score and explain their trees."""
