"""Real-time decoding of what a person in an MRI scanner is doing."""
