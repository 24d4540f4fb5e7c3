"""The controller on a real vehicle: what ROS, MAVLink and the Crazyflie share."""
