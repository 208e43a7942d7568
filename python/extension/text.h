/* Python's strings as the runtime takes them. */
#ifndef SP_PYTHON_TEXT_H
#define SP_PYTHON_TEXT_H

#include "python/extension/cpython.h"

/* The bytes that stand for a str in the runtime. Distinct strings give distinct bytes, and no NUL.
 */
PyObject *sp_py_encode(PyObject *text);

/* Encodes a file's name. Where it had bytes that are not UTF-8, it gets those bytes again. */
PyObject *sp_py_encode_path(PyObject *path);

/* The way back from sp_py_encode(). Bytes from C that are not UTF-8 are escaped. */
PyObject *sp_py_decode(const char *text);

/* A tuple of valid tags, from one str or an iterable of them. */
PyObject *sp_py_parse_tags(PyObject *tags);

/* The encoded, comma-separated form of a tuple of tags. */
PyObject *sp_py_join_tags(PyObject *tags);

/* Calls a function of the runtime that returns a region's id. Returns false after an exception. */
bool sp_py_register(int (*define)(const char *name, const char *file, int line), PyObject *name,
                    PyObject *file, int line, int *id);

#endif
