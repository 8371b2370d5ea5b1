"""The two recipes that keep the paper's sparse reward, as changes to the declared defaults."""

from hac.settings import Values

SPARSE: Values = {
    "corrections": False,
    "random_rate": 0.2,
    "noise": 0.2,
    "noise_memory": 0.0,
    "progress": 0.0,
    "discount": {"bottom": 0.98, "above": 0.95},
    "floor": {"bottom": -30.0, "above": -15.0},
    "miss_penalty": {"bottom": 0.0, "above": 1.0},
    "hindsight_share": 0.75,
    "width": 64,
    "depth": 3,
    "layer_norm": False,
    "averaged_actor": False,
    "action_cost": 0.01,
    "batch_size": 256,
    "updates_per_step": {"bottom": 0.2, "above": 0.1},
}
# The published algorithm. Its floor and penalty are H, and tasks add their own H, ε and noise.
PAPER: Values = SPARSE | {
    "roles": False,
    "limit_top_layer": True,
    "relative_subgoals": False,
    "scale_inputs": False,
    "goal_difference": False,
    "bounded_critic": True,
    "miss_is_final": True,
    "updates_per_episode": 40,
    "worlds": 1,
    "noise": 0.1,
    "discount": 0.98,
    "hindsight_share": 0.0,
    "hindsight_copies": 3,
    "window_share": 0.0,
    "kept_episodes": 500,
    "see_achieved_goal": False,
    "target_rate": 1.0,
    "action_cost": 0.0,
    "batch_size": 1024,
    "updates_per_step": 0.0,
    "warmup_rows": 1024,
}
