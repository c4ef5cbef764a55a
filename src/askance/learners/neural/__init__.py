"""The neural network learner."""
