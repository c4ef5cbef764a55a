"""Where a live service keeps its log. No store knows anything of features."""
