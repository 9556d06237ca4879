"""Prices from baostock, akshare and Yahoo, by way of a local store."""

from tidecast.feeds.vendors.updates import Update, stored, update

__all__ = ["Update", "stored", "update"]
