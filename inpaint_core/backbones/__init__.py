"""The frozen ImageNet networks on whose features losses and metrics are defined."""
