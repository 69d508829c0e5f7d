"""What runs a network: torch on any device, or OpenVINO on a graph exported from it."""
