/* Work on each value of a binary column that takes Arrow five to ten times as long. See `_columns.pyi`. */
#include "column.h"

#define MOST_PLACES 400 /* these two are as in `_tables/numbers.py` */
#define ZERO_SIZE 500

/* A column under construction, with room for `size` bytes. */
typedef struct {
    PyObject *offsets, *bytes;
    uint32_t *edges;
    uint8_t *start, *end;
} Made;

static int begin(Made *made, size_t rows, size_t size) {
    if (!fits_offsets(size) || !(made->offsets = PyBytes_FromStringAndSize(NULL, (rows + 1) * 4)) ||
        !(made->bytes = PyBytes_FromStringAndSize(NULL, size + 1))) /* an empty one would be shared */
        return 0;
    made->edges = (uint32_t *)PyBytes_AS_STRING(made->offsets);
    made->start = made->end = (uint8_t *)PyBytes_AS_STRING(made->bytes);
    *made->edges++ = 0;
    return 1;
}

static inline void append(Made *made, Text text) {
    if (text.size == 1) *made->end = *text.bytes;
    else if (text.size) memcpy(made->end, text.bytes, text.size);
    made->end += text.size;
}

static inline void end_value(Made *made) { *made->edges++ = made->end - made->start; }

static PyObject *finish(Made *made, int is_whole) {
    if (is_whole && !_PyBytes_Resize(&made->bytes, made->end - made->start))
        return Py_BuildValue("NN", made->offsets, made->bytes);
    Py_XDECREF(made->offsets);
    Py_XDECREF(made->bytes);
    return NULL;
}

typedef struct {
    Py_buffer offsets, bytes;
    Column column; /* without offsets, `bytes` is the value of every row */
} Piece;

static PyObject *concatenate(PyObject *module, PyObject *args) {
    Py_ssize_t rows, count = 0;
    PyObject *listed;
    Piece *pieces = NULL;
    Made made = {0};
    size_t size = 0;
    int is_whole = 0;
    if (!PyArg_ParseTuple(args, "nO!", &rows, &PyTuple_Type, &listed)) return NULL;
    if (!fits_offsets(rows) || !resize(&pieces, PyTuple_GET_SIZE(listed), sizeof *pieces)) return NULL;
    while (count < PyTuple_GET_SIZE(listed)) {
        PyObject *given = PyTuple_GET_ITEM(listed, count);
        Piece *piece = memset(pieces + count, 0, sizeof *pieces);
        int is_column = PyTuple_Check(given);
        if (is_column ? !PyArg_ParseTuple(given, "y*y*", &piece->offsets, &piece->bytes)
                      : PyObject_GetBuffer(given, &piece->bytes, PyBUF_SIMPLE))
            goto done;
        count++;
        if (is_column ? !as_column(&piece->offsets, &piece->bytes, &piece->column) : !fits_offsets(piece->bytes.len))
            goto done;
        if (is_column && piece->column.count != (size_t)rows && !refuse("the columns have one length")) goto done;
        size += is_column ? piece->column.offsets[rows] - piece->column.offsets[0] : piece->bytes.len * rows;
        if (!fits_offsets(size)) goto done;
    }
    if (!(is_whole = begin(&made, rows, size))) goto done;
    for (Py_ssize_t row = 0; row < rows; row++, end_value(&made))
        for (Piece *piece = pieces; piece < pieces + count; piece++)
            append(&made, piece->column.offsets ? value_at(&piece->column, row)
                                                : (Text){piece->bytes.buf, piece->bytes.len});
done:
    while (count--) {
        PyBuffer_Release(&pieces[count].offsets);
        PyBuffer_Release(&pieces[count].bytes);
    }
    PyMem_Free(pieces);
    return finish(&made, is_whole);
}

/* -?digits(.digits)? without its needless zeros. Returns 0 for any other text. */
static int read_plain(Text text, int *is_negative, Text *whole, Text *fraction) {
    const uint8_t *at = text.bytes, *end = at + text.size;
    at += *is_negative = *at == '-';
    for (*whole = (Text){at, 0}; at < end && *at >= '0' && *at <= '9'; at++) whole->size++;
    *fraction = (Text){at, end - at}; /* with its point */
    if (!whole->size || text.size > MOST_PLACES || (at < end && (*at++ != '.' || at == end))) return 0;
    for (; at < end; at++)
        if (*at < '0' || *at > '9') return 0;
    for (; whole->size > 1 && *whole->bytes == '0'; whole->size--) whole->bytes++;
    while (fraction->size && fraction->bytes[fraction->size - 1] == '0') fraction->size--;
    fraction->size -= fraction->size == 1;
    *is_negative &= *whole->bytes != '0' || fraction->size;
    return 1;
}

static PyObject *numbers(PyObject *module, PyObject *args) {
    Py_buffer offsets, bytes;
    Column texts;
    Made made = {0};
    PyObject *unusual = NULL;
    int sortable;
    if (!PyArg_ParseTuple(args, "y*y*p", &offsets, &bytes, &sortable)) return NULL;
    int is_whole = as_column(&offsets, &bytes, &texts) &&
                   begin(&made, texts.count, texts.offsets[texts.count] - texts.offsets[0] + 3 * texts.count) &&
                   (unusual = PyBytes_FromStringAndSize(NULL, texts.count / 8 + 2));
    uint8_t *bits = is_whole ? memset(PyBytes_AS_STRING(unusual), 0, PyBytes_GET_SIZE(unusual)) : NULL;
    for (size_t row = 0; is_whole && row < texts.count; row++, end_value(&made)) {
        Text text = value_at(&texts, row), whole, fraction;
        int is_negative;
        if (!text.size) continue;
        if (!read_plain(text, &is_negative, &whole, &fraction)) {
            bits[row / 8] |= 1 << row % 8;
            continue;
        }
        int size = ZERO_SIZE + (is_negative ? -(int)whole.size : (int)whole.size);
        for (int unit = 100; sortable && unit; unit /= 10) *made.end++ = '0' + size / unit % 10;
        if (is_negative && !sortable) *made.end++ = '-';
        uint8_t *digit = made.end;
        append(&made, whole);
        append(&made, fraction);
        if (!(is_negative && sortable)) continue;
        for (; digit < made.end; digit++) *digit = *digit == '.' ? '.' : '9' - (*digit - '0');
        *made.end++ = '~';
    }
    PyBuffer_Release(&offsets);
    PyBuffer_Release(&bytes);
    PyObject *column = finish(&made, is_whole);
    if (column) return Py_BuildValue("NN", column, unusual);
    Py_XDECREF(unusual);
    return NULL;
}

static PyObject *remainders(PyObject *module, PyObject *args) {
    Py_buffer offsets, bytes;
    Column keys;
    unsigned int divisor;
    PyObject *found = NULL;
    if (!PyArg_ParseTuple(args, "y*y*I", &offsets, &bytes, &divisor)) return NULL;
    if ((divisor || refuse("the divisor is 0")) && as_column(&offsets, &bytes, &keys))
        found = PyBytes_FromStringAndSize(NULL, keys.count * 8);
    for (size_t row = 0; found && row < keys.count; row++) {
        Text key = value_at(&keys, row);
        uint64_t rest = 0;
        for (size_t at = 0; at < key.size; at++) {
            rest = rest << 8 | key.bytes[at];
            if (at % 4 == 3) rest %= divisor;
        }
        ((uint64_t *)PyBytes_AS_STRING(found))[row] = rest % divisor;
    }
    PyBuffer_Release(&offsets);
    PyBuffer_Release(&bytes);
    return found;
}

static PyMethodDef functions[] = {
    {"concatenate", concatenate, METH_VARARGS, NULL},
    {"numbers", numbers, METH_VARARGS, NULL},
    {"remainders", remainders, METH_VARARGS, NULL},
    {0},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_columns", .m_methods = functions};

PyMODINIT_FUNC PyInit__columns(void) { return PyModuleDef_Init(&definition); }
