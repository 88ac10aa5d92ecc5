"""Travel times between zones, and the accessibility of the A-VCA paper."""
