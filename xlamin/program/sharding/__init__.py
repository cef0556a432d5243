"""Handles Programs that run on several devices: their meshes, shardings, shard_maps and collectives."""
