"""scale_usage.py STEP COMMAND...: prints the command's CPU seconds and peak memory, as STEP's."""

import resource
import subprocess
import sys

step, *command = sys.argv[1:]
subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{step}_seconds {usage.ru_utime + usage.ru_stime}\n{step}_peak {usage.ru_maxrss * 1024}")
