"""The review console's pages. They are rendered here, and load nothing from elsewhere."""
