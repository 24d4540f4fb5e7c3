<!-- ros2 launch examples/ros/ros2.launch.xml -->
<launch>
  <arg name="vehicle" default="hummingbird"/>
  <arg name="trajectory" default="lemniscate:radius=4,speed=3,yaw=path"/>
  <arg name="plant" default="builtin"/>
  <arg name="scenario" default="windy"/>
  <arg name="rviz" default="true"/>

  <executable output="screen" name="plant"
              cmd="gustline ros2 --vehicle $(var vehicle) --trajectory $(var trajectory) --plant $(var plant) --scenario $(var scenario) --ros-args -p use_sim_time:=true"/>
  <executable output="screen" name="gustline"
              cmd="gustline ros2 --vehicle $(var vehicle) --trajectory $(var trajectory) --enable --ros-args -p use_sim_time:=true"/>
  <executable if="$(var rviz)" cmd="rviz2 -d $(dirname)/ros2.rviz --ros-args -p use_sim_time:=true"/>
</launch>
