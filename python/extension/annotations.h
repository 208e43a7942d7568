/* The metadata of calls. A context variable holds it, so each thread and task has its own.
 *
 * An annotation is None, or a tuple that starts with the bytes of a JSON object. None of these
 * raises an exception, and all keep the current one. */
#ifndef SP_PYTHON_ANNOTATIONS_H
#define SP_PYTHON_ANNOTATIONS_H

#include "python/extension/objects.h"

/* Hands the current annotation to the runtime. */
void sp_py_annotation_apply(struct sp_py_recorder *recorder);

/* Makes `annotation` current, and returns the one that was. Takes over the reference. */
PyObject *sp_py_annotation_swap(struct sp_py_recorder *recorder, PyObject *annotation);

/* Notes whether the call that is about to end has raised the current exception. */
void sp_py_annotate_outcome(const struct sp_py_function *function, bool has_failed);

#endif
