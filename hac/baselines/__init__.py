"""The other agents: one file each, made from `hac.learn`, with what each alone needs."""
