"""From a generator to an inpainted image of any size, in TensorFlow ops."""
