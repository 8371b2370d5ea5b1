"""What each role adds in training: inputs for the critics, rewards, relabelling and settings."""
