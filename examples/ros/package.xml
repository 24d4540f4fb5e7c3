<?xml version="1.0"?>
<!-- roslaunch starts programs only from packages. This one needs no build. -->
<package format="2">
  <name>gustline_example</name>
  <version>0.1.0</version>
  <description>Gustline's controller and a simulated vehicle.</description>
  <maintainer email="nobody@example.invalid">Gustline</maintainer>
  <license>MIT</license>
</package>
