"""Reads detectors' messages, from rclpy or from a bag, and writes their boxes back, moved."""

from mml_manager.adapters.adapter import Adapter, Camera
from mml_manager.adapters.choice import adapter_for, has_adapter
from mml_manager.adapters.fields import Fields

__all__ = ["Adapter", "Camera", "Fields", "adapter_for", "has_adapter"]
