"""Image encoders whose quality varies from place to place."""
