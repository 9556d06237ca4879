"""Bars and headlines as messages, in process or over Redis Streams."""
