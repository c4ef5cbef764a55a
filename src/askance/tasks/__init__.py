"""What a scored row is, and what is predicted for it. Code below this package asks the task instead of branching."""
