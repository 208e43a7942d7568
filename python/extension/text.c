#include "python/extension/text.h"

PyObject *sp_py_encode(PyObject *text)
{
    PyObject *bytes = PyUnicode_AsEncodedString(text, "utf-8", "surrogatepass");
    if (!bytes || strlen(PyBytes_AS_STRING(bytes)) == (size_t)PyBytes_GET_SIZE(bytes))
        return bytes;
    /* The overlong form of NUL, which the encoder never produces. */
    Py_SETREF(bytes, PyObject_CallMethod(bytes, "replace", "y#y", "", (Py_ssize_t)1, "\xC0\x80"));
    return bytes;
}

PyObject *sp_py_encode_path(PyObject *path)
{
    PyObject *bytes = PyUnicode_AsEncodedString(path, "utf-8", "surrogateescape");
    if (bytes && strlen(PyBytes_AS_STRING(bytes)) == (size_t)PyBytes_GET_SIZE(bytes))
        return bytes;
    Py_XDECREF(bytes);
    PyErr_Clear();
    return sp_py_encode(path);
}

PyObject *sp_py_decode(const char *text)
{
    SP_PY_OWNED PyObject *bytes = PyBytes_FromString(text);
    if (bytes && strstr(text, "\xC0\x80"))
        Py_SETREF(bytes,
                  PyObject_CallMethod(bytes, "replace", "yy#", "\xC0\x80", "", (Py_ssize_t)1));
    PyObject *decoded = bytes ? PyUnicode_FromEncodedObject(bytes, "utf-8", "surrogatepass") : NULL;
    if (bytes && !decoded) {
        PyErr_Clear();
        decoded = PyUnicode_FromEncodedObject(bytes, "utf-8", "backslashreplace");
    }
    return decoded;
}

static int check_tag(PyObject *tag)
{
    if (!PyUnicode_Check(tag)) {
        PyErr_Format(PyExc_TypeError, "a tag must be a str, not %s", Py_TYPE(tag)->tp_name);
        return -1;
    }
    Py_ssize_t length = PyUnicode_GetLength(tag);
    if (length == 0 || PyUnicode_FindChar(tag, ',', 0, length, 1) != -1) {
        PyErr_Format(PyExc_ValueError, "a tag must not be empty or contain a comma: %R", tag);
        return -1;
    }
    return 0;
}

PyObject *sp_py_parse_tags(PyObject *tags)
{
    PyObject *parsed = PyUnicode_Check(tags) ? PyTuple_Pack(1, tags) : PySequence_Tuple(tags);
    for (Py_ssize_t i = 0; parsed && i < PyTuple_GET_SIZE(parsed); i++)
        if (check_tag(PyTuple_GET_ITEM(parsed, i)) < 0)
            Py_CLEAR(parsed);
    return parsed;
}

PyObject *sp_py_join_tags(PyObject *tags)
{
    SP_PY_OWNED PyObject *comma = PyUnicode_FromString(",");
    SP_PY_OWNED PyObject *joined = comma ? PyUnicode_Join(comma, tags) : NULL;
    return joined ? sp_py_encode(joined) : NULL;
}

bool sp_py_register(int (*define)(const char *name, const char *file, int line), PyObject *name,
                    PyObject *file, int line, int *id)
{
    SP_PY_OWNED PyObject *encoded = sp_py_encode(name);
    SP_PY_OWNED PyObject *place = encoded ? sp_py_encode_path(file) : NULL;
    if (place)
        *id = define(PyBytes_AS_STRING(encoded), PyBytes_AS_STRING(place), line);
    return place != NULL;
}
