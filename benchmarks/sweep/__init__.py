"""Every feature, through each interface, against what an analyst would run instead."""
