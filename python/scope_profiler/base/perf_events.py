"""The events that can be named as `perf` names them."""

PERF_EVENTS = (
    *("cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses"),
    *("cpu-clock", "task-clock", "page-faults", "context-switches"),
)
# Those that the OS back end counts too, each as the sum of two of its own.
OS_EVENTS = {
    "page-faults": ("MINOR_FAULTS", "MAJOR_FAULTS"),
    "context-switches": ("VOLUNTARY_SWITCHES", "INVOLUNTARY_SWITCHES"),
}
