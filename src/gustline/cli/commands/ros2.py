"""`gustline ros2`."""

from gustline.cli.ros_command import CONTEXT, ros_command

__all__ = ["CONTEXT", "command"]

command = ros_command(
    "gustline.link.ros.ros2",
    "Run the controller, or a plant, as a ROS 2 node.\n\n"
    "Put ROS's own arguments last, as in --ros-args -r odometry:=/odom -p use_sim_time:=true.",
)
