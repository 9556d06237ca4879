"""Headlines from files, RSS and akshare, each with the moment it became known."""
