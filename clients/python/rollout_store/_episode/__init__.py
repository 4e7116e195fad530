"""Records an agent's calls as one rollout. `episode.py` is the way in, and `layout.py` has the rules."""
