"""Reading, measuring and writing MuJoCo models. Nothing here knows of tasks."""
