"""``aces generate``: choose the targets, ask a model, and put its replies into their pools."""
