"""Every topic and service. The names are relative, so a namespace moves them together."""

from typing import NamedTuple


class Topic(NamedTuple):
    name: str
    kind: str


ODOMETRY = Topic("odometry", "nav_msgs/Odometry")
POSE = Topic("gustline/pose", "geometry_msgs/PoseStamped")
IMU = Topic("imu", "sensor_msgs/Imu")
BATTERY = Topic("battery", "sensor_msgs/BatteryState")
SETPOINT = Topic("gustline/setpoint", "geometry_msgs/PoseStamped")
TRAJECTORY = Topic("gustline/trajectory", "trajectory_msgs/MultiDOFJointTrajectory")
VELOCITY = Topic("gustline/velocity", "geometry_msgs/TwistStamped")
STOP = Topic("gustline/stop", "std_msgs/Empty")
TAKE_OFF = Topic("gustline/take_off", "std_msgs/Float64")
LAND = Topic("gustline/land", "geometry_msgs/Vector3")
OBSTACLES = Topic("gustline/obstacles", "sensor_msgs/PointCloud")
TUNING = Topic("gustline/tuning", "std_msgs/String")
ENABLE = Topic("gustline/enable", "std_srvs/SetBool")

ROTOR_COMMAND = Topic("gustline/rotor_command", "sensor_msgs/JointState")
RATE_COMMAND = Topic("gustline/rate_command", "geometry_msgs/TwistStamped")
ATTITUDE_COMMAND = Topic("gustline/attitude_command", "geometry_msgs/PoseStamped")
REFERENCE_PATH = Topic("gustline/reference_path", "nav_msgs/Path")
PREDICTED_PATH = Topic("gustline/predicted_path", "nav_msgs/Path")
WIND = Topic("gustline/wind", "geometry_msgs/Vector3Stamped")
DIAGNOSTICS = Topic("/diagnostics", "diagnostic_msgs/DiagnosticArray")

MAVROS_STATE = Topic("mavros/state", "mavros_msgs/State")
MAVROS_PARAMETERS = "mavros/param"
MAVROS_COMMAND = Topic("mavros/setpoint_raw/attitude", "mavros_msgs/AttitudeTarget")

CLOCK = Topic("/clock", "rosgraph_msgs/Clock")
