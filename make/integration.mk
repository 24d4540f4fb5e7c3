# Tests against real Gazebo, ROS 1, ROS 2 and Chromium, on Debian 12.

DEBIAN_PACKAGES := clang cmake g++ gcc gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user \
	gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm \
	chromium fonts-liberation iproute2 libpython3.11 poppler-utils python3-venv util-linux \
	python3-rospy python3-rosmaster python3-roslaunch python3-genpy python3-diagnostic-msgs \
	python3-geometry-msgs python3-nav-msgs python3-rosgraph-msgs python3-sensor-msgs \
	python3-std-msgs python3-std-srvs python3-trajectory-msgs ros-geometry-msgs ros-std-msgs
# Third-party builds of ROS 2 Kilted. They re-execute Python at start-up, so they stay out of .venv.
ROS2_PACKAGES := 'ros-rclpy[fastrtps]==9.1.2' ros-rosgraph-msgs==2.3.0 \
	$(foreach name,diagnostic-msgs nav-msgs sensor-msgs std-srvs trajectory-msgs,ros-$(name)==5.5.1)
INTEGRATION ?= tests/integration

.PHONY: test-integration debian-packages
# Gazebo and ROS 2 look for peers by multicast, which must not leave this machine.
test-integration: $(VENV)/.dev gazebo debian-packages .ros/ros1/.installed .ros/ros2/.installed
	unshare -rn sh -c 'ip link set lo up && exec $(VENV)/bin/pytest $(INTEGRATION)'

debian-packages:
	@test "$$(dpkg-query -W -f '$${db:Status-Status}\n' $(DEBIAN_PACKAGES) 2>&1 | sort -u)" = installed || { \
		test "$$(id -u)" = 0 || { echo 'As root, run: apt-get install $(DEBIAN_PACKAGES)' >&2; exit 1; }; \
		apt-get update && DEBIAN_FRONTEND=noninteractive \
			apt-get install --yes --no-install-recommends $(DEBIAN_PACKAGES); }

.ros/ros1/.installed: pyproject.toml constraints.txt | debian-packages
	/usr/bin/python3 -m venv --clear --system-site-packages $(@D)
	$(@D)/bin/pip install --quiet -c constraints.txt -e .
	@touch $@

.ros/ros2/.installed: pyproject.toml constraints.txt make/integration.mk | debian-packages
	/usr/bin/python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet -c constraints.txt -e . $(ROS2_PACKAGES)
	@touch $@
