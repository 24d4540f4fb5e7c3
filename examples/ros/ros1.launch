<!-- ROS_PACKAGE_PATH=$PWD/examples/ros:/usr/share roslaunch examples/ros/ros1.launch -->
<launch>
  <arg name="vehicle" default="hummingbird"/>
  <arg name="trajectory" default="lemniscate:radius=4,speed=3,yaw=path"/>
  <arg name="plant" default="builtin"/>
  <arg name="scenario" default="windy"/>
  <arg name="rviz" default="true"/>

  <param name="use_sim_time" value="true"/>
  <node pkg="gustline_example" type="node" name="gustline_plant" output="screen" required="true"
        args="--vehicle '$(arg vehicle)' --trajectory '$(arg trajectory)'
              --plant $(arg plant) --scenario '$(arg scenario)'"/>
  <node pkg="gustline_example" type="node" name="gustline" output="screen" required="true"
        args="--vehicle '$(arg vehicle)' --trajectory '$(arg trajectory)' --enable"/>
  <node if="$(arg rviz)" pkg="rviz" type="rviz" name="rviz" args="-d '$(dirname)/ros1.rviz'"/>
</launch>
