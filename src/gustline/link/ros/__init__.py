"""The ROS 1 and ROS 2 nodes. Their interface is the command line and the topics."""
