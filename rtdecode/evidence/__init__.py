"""Evidence: how well each category explains a step's scans and its duration."""
