"""Other people's trackers. They import nothing of the product, so each can have its own environment."""
