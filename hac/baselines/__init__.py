"""DDPGfD, DQN, MADDPG and PPO: one file each, made from `hac.learn`."""
