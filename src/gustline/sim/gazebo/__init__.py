"""Gazebo (gz-sim) as a plant, headless and in lockstep."""

from gustline.sim.gazebo.plant import GazeboPlant

__all__ = ["GazeboPlant"]
