"""`gustline ros1`."""

from gustline.cli.ros_command import CONTEXT, ros_command

__all__ = ["CONTEXT", "command"]

command = ros_command(
    "gustline.link.ros.ros1",
    "Run the controller, or a plant, as a ROS 1 node.\n\n"
    "Add remappings as usual, as in odometry:=/odom.",
)
