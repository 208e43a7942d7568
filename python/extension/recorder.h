/* One manager's regions, and its run. The caller lets one thread at a time open, write or close.
 */
#ifndef SP_PYTHON_RECORDER_H
#define SP_PYTHON_RECORDER_H

#include "python/extension/objects.h"

extern PyTypeObject sp_py_recorder_type;

#endif
