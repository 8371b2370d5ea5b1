"""Tasks on MuJoCo models, from Python or from TOML."""
