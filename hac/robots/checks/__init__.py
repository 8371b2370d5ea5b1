"""What `hac check` says of a task on a MuJoCo model."""
