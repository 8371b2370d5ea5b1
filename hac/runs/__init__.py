"""One run: its settings, the training loop, evaluation and demonstrations."""
