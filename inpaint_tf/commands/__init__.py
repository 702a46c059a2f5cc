"""The commands. Flags are read here and nowhere else, and TensorFlow is imported after them."""
