"""What is known of a model with no claim in sight: its modes, integral and closed form."""
