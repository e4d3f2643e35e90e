"""The simulator: builds emitted C, runs it on the host and on emulated cores, and reports on it."""
