/* Python values as the text that json.dumps gives.
 *
 * Only plain values of exact built-in types are written here. All else, and so every error, is left to the
 * standard library. Functions that return an int give 0 once they have raised.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    char *bytes;
    size_t size, room;
} Buffer;

typedef struct {
    Buffer text;
    int has_other_spellings; /* whether an equal value may be written otherwise, as with 1.0 and dicts */
    double last_float;       /* finding its digits is slow, and a job often emits one float many times */
    char last_digits[32];
} Writer;

static PyObject *stock_dumps, *stock_encode_string;

static inline int append(Buffer *buffer, const void *bytes, size_t size) {
    if (size > buffer->room - buffer->size) {
        size_t room = buffer->size + buffer->size / 2 + size + 16;
        char *larger = PyMem_Realloc(buffer->bytes, room);
        if (!larger) return PyErr_NoMemory(), 0;
        buffer->bytes = larger;
        buffer->room = room;
    }
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
    return 1;
}

static inline int write_text(Writer *writer, const char *text) {
    return append(&writer->text, text, strlen(text));
}

static int write_by(PyObject *function, Writer *writer, PyObject *value) {
    PyObject *text = PyObject_CallOneArg(function, value);
    Py_ssize_t size;
    const char *bytes = text ? PyUnicode_AsUTF8AndSize(text, &size) : NULL;
    int written = bytes && append(&writer->text, bytes, size);
    Py_XDECREF(text);
    return written;
}

static int write_string(Writer *writer, PyObject *string) {
    if (!PyUnicode_IS_COMPACT_ASCII(string)) return write_by(stock_encode_string, writer, string);
    const char *bytes = PyUnicode_DATA(string);
    Py_ssize_t size = PyUnicode_GET_LENGTH(string);
    for (Py_ssize_t at = 0; at < size; at++)
        if (bytes[at] < ' ' || bytes[at] > '~' || bytes[at] == '"' || bytes[at] == '\\')
            return write_by(stock_encode_string, writer, string);
    return write_text(writer, "\"") && append(&writer->text, bytes, size) && write_text(writer, "\"");
}

static int write_integer(Writer *writer, PyObject *integer) {
    int overflow;
    long long number = PyLong_AsLongLongAndOverflow(integer, &overflow);
    if (overflow) return write_by(stock_dumps, writer, integer);
    unsigned long long rest = number < 0 ? 0 - (unsigned long long)number : (unsigned long long)number;
    char digits[24], *end = digits + sizeof digits, *first = end;
    do *--first = '0' + rest % 10;
    while (rest /= 10);
    if (number < 0) *--first = '-';
    return append(&writer->text, first, end - first);
}

static int write_float(Writer *writer, PyObject *value) {
    double number = PyFloat_AS_DOUBLE(value);
    writer->has_other_spellings = 1;
    if (!isfinite(number)) return write_by(stock_dumps, writer, value);
    if (number == 0) return write_text(writer, signbit(number) ? "-0.0" : "0.0");
    if (number != writer->last_float) {
        char *digits = PyOS_double_to_string(number, 'r', 0, Py_DTSF_ADD_DOT_0, NULL);
        if (!digits) return 0;
        snprintf(writer->last_digits, sizeof writer->last_digits, "%s", digits);
        writer->last_float = number;
        PyMem_Free(digits);
    }
    return write_text(writer, writer->last_digits);
}

static int write_value(Writer *writer, PyObject *value);

/* An item may run the job's code, which may change the container. So each item is held while it is written. */
static int write_item(Writer *writer, PyObject *item) {
    Py_INCREF(item);
    int written = write_value(writer, item);
    Py_DECREF(item);
    return written;
}

static int write_sequence(Writer *writer, PyObject *sequence) {
    if (!write_text(writer, "[")) return 0;
    for (Py_ssize_t at = 0; at < PySequence_Fast_GET_SIZE(sequence); at++)
        if ((at && !write_text(writer, ", ")) || !write_item(writer, PySequence_Fast_GET_ITEM(sequence, at)))
            return 0;
    return write_text(writer, "]");
}

static int write_dict(Writer *writer, PyObject *dict) {
    size_t start = writer->text.size;
    PyObject *name, *item;
    writer->has_other_spellings = 1;
    if (!write_text(writer, "{")) return 0;
    for (Py_ssize_t place = 0, count = 0; PyDict_Next(dict, &place, &name, &item); count++) {
        if (!PyUnicode_CheckExact(name)) {
            writer->text.size = start;
            return write_by(stock_dumps, writer, dict);
        }
        Py_INCREF(item);
        int written = (!count || write_text(writer, ", ")) && write_item(writer, name) &&
                      write_text(writer, ": ") && write_value(writer, item);
        Py_DECREF(item);
        if (!written) return 0;
    }
    return write_text(writer, "}");
}

static int write_value(Writer *writer, PyObject *value) {
    if (PyUnicode_CheckExact(value)) return write_string(writer, value);
    if (PyLong_CheckExact(value)) return write_integer(writer, value);
    if (PyFloat_CheckExact(value)) return write_float(writer, value);
    if (value == Py_None) return write_text(writer, "null");
    if (PyBool_Check(value)) return write_text(writer, value == Py_True ? "true" : "false");
    if (!PyList_CheckExact(value) && !PyTuple_CheckExact(value) && !PyDict_CheckExact(value)) {
        writer->has_other_spellings = 1;
        return write_by(stock_dumps, writer, value);
    }
    if (Py_EnterRecursiveCall(" while encoding a JSON object")) return 0;
    int written = PyDict_CheckExact(value) ? write_dict(writer, value) : write_sequence(writer, value);
    Py_LeaveRecursiveCall();
    return written;
}
