"""Other people's trackers. They import nothing of the product, so each can run in an environment of its own."""
