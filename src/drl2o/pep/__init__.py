"""From a schedule to its lifts, its conic program and its risks."""
