"""Tasks for robots that walk, drive or fly."""
