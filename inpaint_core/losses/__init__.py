"""Pixel and feature losses, and the interface of a training objective."""
