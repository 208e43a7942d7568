/* Lets the reader derive metrics from counts that it has summed. */
#include "python/extension/additions.h"

#include <math.h>

#include "counters/formula.h"

static int take_constants(PyObject *values, struct sp_constant *constants)
{
    PyObject *symbol, *value;
    for (Py_ssize_t position = 0; PyDict_Next(values, &position, &symbol, &value); constants++) {
        if (!PyFloat_Check(value)) {
            PyErr_SetString(PyExc_TypeError, "a count must be a float");
            return -1;
        }
        *constants = (struct sp_constant){PyUnicode_AsUTF8(symbol), PyFloat_AS_DOUBLE(value)};
        if (!constants->symbol)
            return -1;
    }
    return 0;
}

static PyObject *evaluate(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *formula;
    PyObject *values;
    double seconds, result;
    if (!PyArg_ParseTuple(arguments, "sO!d", &formula, &PyDict_Type, &values, &seconds))
        return NULL;
    size_t count = (size_t)PyDict_Size(values);
    struct sp_constant *constants = PyMem_Calloc(count, sizeof *constants);
    if (!constants)
        return PyErr_NoMemory();
    struct sp_counter_set set = {.constants = constants, .constant_count = count};
    struct sp_error ignored;
    int status = take_constants(values, constants);
    if (status < 0 || sp_formula_evaluate(formula, &set, NULL, seconds, &result, &ignored) < 0)
        result = NAN;
    PyMem_Free(constants);
    return status < 0 ? NULL : PyFloat_FromDouble(result);
}

PyMethodDef sp_py_formula_functions[] = {
    {"evaluate", evaluate, METH_VARARGS, NULL},
    {0},
};
