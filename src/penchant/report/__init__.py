"""The HTML report of a version, and a picture of its network."""

from penchant.report.page import network_picture, write_report

__all__ = ["network_picture", "write_report"]
