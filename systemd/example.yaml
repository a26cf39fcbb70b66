# Cameras and zones for coralseg@NAME. Copy this to /etc/coralseg/NAME.yaml, and make this the only
# setting in /etc/coralseg/NAME.env besides the token, since what is set there wins over this file:
#   CORALSEG_CONFIG=/etc/coralseg/NAME.yaml
# To change zones, lines or the ground, just save this file. Only other keys need a restart:
#   sudo systemctl restart coralseg@NAME
version: 1

# Any flag of coralseg-run is a key, with underscores. Paths are relative to this file.
model: deeplab-pascal
serve: 127.0.0.1:8080

# Home Assistant finds each zone's sensors by itself. mqtts:// uses TLS.
#mqtt: 'mqtt://USER:PASSWORD@homeassistant.local:1883'
#mqtt_snapshots: true # also send it a picture of each arrival

# A snapshot and a record of each arrival and crossing. Only /var/lib/coralseg is writable.
events: /var/lib/coralseg/events
# Past this size, the oldest are deleted. Without `keep`, nothing is.
keep: 500M

# A camera's key at the top is the default for all.
max_fps: 2

cameras:
  drive:
    source: 0 # `coralseg doctor` lists cameras
    zones:
      # A region is in shares of the picture. Draw one on the page, and press Save.
      gate: {classes: [person, car], region: [[0.1, 0.5], [0.6, 0.5], [0.6, 1], [0.1, 1]], hold_s: 5}
  yard:
    source: 1 # or such as 'rtsp://USER:PASSWORD@yard.local/live'
    rotate: 180
    blur: [person]
    zones:
      lawn: {classes: [cat, dog], above: 0.005, confirm_s: 1}
