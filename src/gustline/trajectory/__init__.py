"""Shapes, minimum snap, trajectory files and differential flatness."""

from gustline.trajectory.path import Trajectory

__all__ = ["Trajectory"]
