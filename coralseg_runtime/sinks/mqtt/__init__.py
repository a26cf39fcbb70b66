"""Zones, lines, events and health on an MQTT broker, and in Home Assistant."""
