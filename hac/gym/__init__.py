"""Tasks on Gymnasium and PettingZoo environments."""
