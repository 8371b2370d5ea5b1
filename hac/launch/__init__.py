"""Many runs at once: processes, sweeps and Slurm."""
