<!-- ros2 launch examples/coralseg.launch.xml config:=$PWD/robot.yaml image:=/camera/image_raw -->
<launch>
  <arg name="config" description="a file with the model, the ground and any zones"/>
  <arg name="image" default="/camera/image_raw"/>
  <arg name="coralseg" default="$(env HOME)/coralseg-env/bin/coralseg"/>
  <arg name="base_frame" default="base_footprint" description="the robot's frame on the ground"/>
  <arg name="camera_x" default="0" description="metres that the lens is ahead of that frame"/>

  <node exec="$(var coralseg)" args="ros" name="coralseg" output="screen" respawn="true" respawn_delay="5">
    <param name="config" value="$(var config)"/>
    <param name="scan_frame" value="coralseg_ground"/>
    <remap from="image" to="$(var image)"/>
  </node>

  <!-- The scan starts on the ground below the lens. -->
  <node pkg="tf2_ros" exec="static_transform_publisher"
        args="--x $(var camera_x) --frame-id $(var base_frame) --child-frame-id coralseg_ground"/>
</launch>
