"""Features of free text: its shape, and a linear model of its words and letters."""
