"""The one kernel for the smallest parts: 8-bit cores, and those without a multiplier."""
