/* Cutting, sorting and splitting batches of lines and columns of keys. `_lines.pyi` says what each function does. */
#include "column.h"

#define HEAD_BYTES 7 /* of a key in a `Row`; the eighth tells how many there are, or that more follow */
#define FEW_ROWS 24  /* are sorted by insertion */

typedef struct {
    Py_buffer data, start_offsets, start_bytes; /* the arguments; without starts, a line is its own key */
    Column lines, starts, keys;
    uint32_t *line_offsets, *key_offsets;
    uint8_t *key_bytes;
} Batch;

typedef struct {
    uint64_t head;
    uint32_t number;
} Row;

static void release(Batch *batch) {
    PyBuffer_Release(&batch->data);
    PyBuffer_Release(&batch->start_offsets);
    PyBuffer_Release(&batch->start_bytes);
    PyMem_Free(batch->line_offsets);
    PyMem_Free(batch->key_offsets);
    PyMem_Free(batch->key_bytes);
}

static int find_lines(Batch *batch) {
    const uint8_t *bytes = batch->data.buf;
    size_t size = batch->data.len, count = 0, room = 0;
    if (!fits_offsets(size)) return 0;
    if (size && bytes[size - 1] != '\n') return refuse("a batch ends in LF");
    for (size_t at = 0;; count++) {
        if (count == room && !resize(&batch->line_offsets, room += room / 2 + 1024, 4)) return 0;
        batch->line_offsets[count] = at;
        if (at == size) break;
        at = (const uint8_t *)memchr(bytes + at, '\n', size - at) - bytes + 1;
    }
    batch->lines = (Column){bytes, batch->line_offsets, count, 1};
    return 1;
}

static int find_keys(Batch *batch, int with_lines) {
    if (!find_lines(batch)) return 0;
    batch->keys = batch->starts = batch->lines;
    if (!batch->start_offsets.buf) return 1;
    if (!as_column(&batch->start_offsets, &batch->start_bytes, &batch->starts)) return 0;
    if (batch->starts.count != batch->lines.count) return refuse("each line has one start");
    batch->keys = batch->starts;
    if (!with_lines) return 1;
    size_t count = batch->lines.count, at = 0;
    if (!resize(&batch->key_offsets, count + 1, 4)) return 0;
    if (!resize(&batch->key_bytes, (size_t)batch->data.len + batch->start_bytes.len, 1)) return 0;
    for (size_t row = 0; row < count; row++) {
        Text start = value_at(&batch->starts, row), line = value_at(&batch->lines, row);
        batch->key_offsets[row] = at;
        if (start.size) memcpy(batch->key_bytes + at, start.bytes, start.size);
        memcpy(batch->key_bytes + at + start.size, line.bytes, line.size);
        at += start.size + line.size;
    }
    batch->key_offsets[count] = at;
    batch->keys = (Column){batch->key_bytes, batch->key_offsets, count, 0};
    return 1;
}

static inline int compare(Text one, Text other) {
    size_t common = Py_MIN(one.size, other.size);
    int order = common ? memcmp(one.bytes, other.bytes, common) : 0;
    return order ? order : (one.size > other.size) - (one.size < other.size);
}

/* The key has `depth` bytes at least. */
static inline uint64_t head_at(Text key, size_t depth) {
    size_t left = key.size - depth;
    return (head_of(key.bytes + depth, left) & ~(uint64_t)255) | Py_MIN(left, HEAD_BYTES + 1);
}

static inline int goes_on(uint64_t head) { return (head & 255) > HEAD_BYTES; }

static void insert_rows(const Column *keys, Row *rows, size_t count) {
    for (size_t next = 1; next < count; next++) {
        Row row = rows[next];
        size_t at = next;
        for (; at && rows[at - 1].head >= row.head; at--) {
            Row before = rows[at - 1];
            if (before.head == row.head &&
                compare(value_at(keys, before.number), value_at(keys, row.number)) <= 0)
                break;
            rows[at] = before;
        }
        rows[at] = row;
    }
}

/* A radix sort by the highest eight bits in which heads differ. The keys agree in `depth` bytes.
 * It loops on the largest bucket and recurses on the others, so it nests at most log2(count) deep. */
static void sort_rows(const Column *keys, Row *rows, Row *spare, size_t count, size_t depth) {
    while (count > FEW_ROWS) {
        uint64_t differing = 0;
        for (size_t at = 0; at < count; at++) differing |= rows[at].head ^ rows[0].head;
        if (!differing) {
            if (!goes_on(rows[0].head)) return;
            depth += HEAD_BYTES;
            for (size_t at = 0; at < count; at++)
                rows[at].head = head_at(value_at(keys, rows[at].number), depth);
            continue;
        }
        int shift = Py_MAX(56 - __builtin_clzll(differing), 0), largest = 0;
        uint32_t sizes[256] = {0}, ends[256], start = 0;
        for (size_t at = 0; at < count; at++) sizes[rows[at].head >> shift & 255]++;
        for (int digit = 0; digit < 256; start += sizes[digit++]) {
            ends[digit] = start;
            if (sizes[digit] > sizes[largest]) largest = digit;
        }
        for (size_t at = 0; at < count; at++) spare[ends[rows[at].head >> shift & 255]++] = rows[at];
        memcpy(rows, spare, count * sizeof *rows);
        for (int digit = 0; digit < 256; digit++)
            if (digit != largest && sizes[digit] > 1)
                sort_rows(keys, rows + ends[digit] - sizes[digit], spare, sizes[digit], depth);
        count = sizes[largest];
        rows += ends[largest] - count;
    }
    insert_rows(keys, rows, count);
}

static PyObject *sort(PyObject *module, PyObject *args) {
    Batch batch = {0};
    Row *rows = NULL;
    PyObject *sorted = NULL;
    int unique;
    if (!PyArg_ParseTuple(args, "y*p|y*y*", &batch.data, &unique, &batch.start_offsets, &batch.start_bytes))
        return NULL;
    if (!find_keys(&batch, 1) || !resize(&rows, batch.lines.count, 2 * sizeof *rows)) goto done;
    size_t count = batch.lines.count, size = 0;
    for (size_t row = 0; row < count; row++) rows[row] = (Row){head_at(value_at(&batch.keys, row), 0), row};
    sort_rows(&batch.keys, rows, rows + count, count, 0);
    if (!(sorted = PyBytes_FromStringAndSize(NULL, batch.data.len))) goto done;
    for (size_t at = 0; at < count; at++) {
        size_t row = rows[at].number;
        const Column *starts = &batch.starts;
        if (unique && at && !compare(value_at(starts, row), value_at(starts, rows[at - 1].number))) continue;
        if (at + 8 < count) __builtin_prefetch(value_at(&batch.lines, rows[at + 8].number).bytes);
        Text line = value_at(&batch.lines, row);
        memcpy(PyBytes_AS_STRING(sorted) + size, line.bytes, line.size + 1);
        size += line.size + 1;
    }
    _PyBytes_Resize(&sorted, size);
done:
    PyMem_Free(rows);
    release(&batch);
    return sorted;
}

/* How many of the cuts are not above the key. Heads mostly decide, and they need no branches. */
static inline size_t range_of(Text key, const Column *cuts, const uint64_t *heads) {
    if (!cuts->count) return 0;
    uint64_t head = head_at(key, 0);
    size_t low = 0, high = cuts->count;
    for (size_t left = cuts->count; left > 1; left -= left / 2)
        low += heads[low + left / 2] < head ? left / 2 : 0;
    low += heads[low] < head;
    if (low == high || heads[low] != head) return low;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (heads[middle] == head && compare(value_at(cuts, middle), key) <= 0) low = middle + 1;
        else high = middle;
    }
    return low;
}

static PyObject *partition(PyObject *module, PyObject *args) {
    Batch batch = {0};
    Py_buffer cut_offsets, cut_bytes;
    Column cuts;
    uint64_t *heads = NULL;
    uint32_t *range_of_row = NULL;
    struct { uint32_t rows, size, next; } *ranges = NULL;
    PyObject *grouped = NULL, *listed = NULL, *result = NULL;
    int with_lines;
    if (!PyArg_ParseTuple(args, "y*y*y*p|y*y*", &batch.data, &cut_offsets, &cut_bytes, &with_lines,
                          &batch.start_offsets, &batch.start_bytes))
        return NULL;
    if (!as_column(&cut_offsets, &cut_bytes, &cuts) || !find_keys(&batch, with_lines) ||
        !resize(&heads, cuts.count, sizeof *heads) || !resize(&ranges, cuts.count + 1, sizeof *ranges) ||
        !resize(&range_of_row, batch.lines.count, 4) || !(listed = PyList_New(0)) ||
        !(grouped = PyBytes_FromStringAndSize(NULL, batch.data.len)))
        goto done;
    memset(ranges, 0, (cuts.count + 1) * sizeof *ranges);
    for (size_t cut = 0; cut < cuts.count; cut++) heads[cut] = head_at(value_at(&cuts, cut), 0);
    for (size_t row = 0; row < batch.lines.count; row++) {
        size_t range = range_of_row[row] = range_of(value_at(&batch.keys, row), &cuts, heads);
        ranges[range].rows++;
        ranges[range].size += value_at(&batch.lines, row).size + 1;
    }
    for (uint32_t range = 0, start = 0; range <= cuts.count; start += ranges[range++].size) {
        ranges[range].next = start;
        if (!ranges[range].rows) continue;
        PyObject *entry = Py_BuildValue("IIII", range, start, start + ranges[range].size, ranges[range].rows);
        int failed = !entry || PyList_Append(listed, entry);
        Py_XDECREF(entry);
        if (failed) goto done;
    }
    for (size_t row = 0; row < batch.lines.count; row++) {
        Text line = value_at(&batch.lines, row);
        memcpy(PyBytes_AS_STRING(grouped) + ranges[range_of_row[row]].next, line.bytes, line.size + 1);
        ranges[range_of_row[row]].next += line.size + 1;
    }
    result = PyTuple_Pack(2, grouped, listed);
done:
    Py_XDECREF(grouped);
    Py_XDECREF(listed);
    PyMem_Free(heads);
    PyMem_Free(ranges);
    PyMem_Free(range_of_row);
    PyBuffer_Release(&cut_offsets);
    PyBuffer_Release(&cut_bytes);
    release(&batch);
    return result;
}

/* How many of eight bytes are the separator. */
static inline size_t separators_in(const uint8_t *bytes, uint8_t separator) {
    const uint64_t ones = 0x0101010101010101, low_bits = 127 * ones;
    uint64_t eight;
    memcpy(&eight, bytes, 8);
    eight ^= separator * ones;
    uint64_t is_zero = ~(((eight & low_bits) + low_bits) | eight) >> 7 & ones;
    return is_zero * ones >> 56;
}

/* Moves `at` past `count` separators. Returns how many of them the line lacks. */
static inline size_t pass_fields(const uint8_t **at, const uint8_t *end, uint8_t separator, size_t count) {
    size_t passed;
    for (; end - *at >= 8 && (passed = separators_in(*at, separator)) < count; *at += 8) count -= passed;
    while (count && *at < end) count -= *(*at)++ == separator;
    return count;
}

static PyObject *column_of(const Text *values, size_t count, size_t step) {
    size_t size = 0;
    for (size_t row = 0; row < count; row++) size += values[row * step].size;
    PyObject *offsets = PyBytes_FromStringAndSize(NULL, (count + 1) * 4);
    PyObject *bytes = offsets ? PyBytes_FromStringAndSize(NULL, size) : NULL;
    if (!bytes) return Py_XDECREF(offsets), NULL;
    uint32_t *edges = (uint32_t *)PyBytes_AS_STRING(offsets);
    edges[0] = 0;
    for (size_t row = 0; row < count; row++) {
        Text value = values[row * step];
        memcpy(PyBytes_AS_STRING(bytes) + edges[row], value.bytes, value.size);
        edges[row + 1] = edges[row] + value.size;
    }
    return Py_BuildValue("NN", offsets, bytes);
}

static PyObject *fields(PyObject *module, PyObject *args) {
    Batch batch = {0};
    Py_buffer wanted;
    Text *values = NULL;
    PyObject *columns = NULL, *result = NULL;
    uint8_t separator;
    if (!PyArg_ParseTuple(args, "y*by*", &batch.data, &separator, &wanted)) return NULL;
    size_t width = wanted.len / 4, fewest = SIZE_MAX, most = 0;
    if (!find_lines(&batch) || !resize(&values, batch.lines.count * width, sizeof *values)) goto done;
    for (size_t row = 0; row < batch.lines.count; row++) {
        Text line = value_at(&batch.lines, row);
        const uint8_t *at = line.bytes, *end = at + line.size - (line.size && at[line.size - 1] == '\r');
        size_t field = 1; /* the one that `at` is in */
        for (size_t place = 0; place < width; place++) {
            uint32_t number;
            memcpy(&number, (const uint8_t *)wanted.buf + 4 * place, 4);
            if (number > field) field = number - pass_fields(&at, end, separator, number - field);
            const uint8_t *start = at;
            while (at < end && *at != separator) at++;
            values[row * width + place] = (Text){start, at - start};
        }
        field += SIZE_MAX - pass_fields(&at, end, separator, SIZE_MAX);
        fewest = Py_MIN(fewest, field);
        most = Py_MAX(most, field);
    }
    if (!(columns = PyList_New(width))) goto done;
    for (size_t place = 0; place < width; place++) {
        PyObject *column = column_of(values + place, batch.lines.count, width);
        if (!column) goto done;
        PyList_SET_ITEM(columns, place, column);
    }
    result = Py_BuildValue("Onn", columns, (Py_ssize_t)Py_MIN(fewest, most), (Py_ssize_t)most);
done:
    Py_XDECREF(columns);
    PyMem_Free(values);
    PyBuffer_Release(&wanted);
    release(&batch);
    return result;
}

static PyObject *lines(PyObject *module, PyObject *args) {
    Batch batch = {0};
    Text *values = NULL;
    PyObject *column = NULL;
    if (!PyArg_ParseTuple(args, "y*", &batch.data)) return NULL;
    if (find_lines(&batch) && resize(&values, batch.lines.count, sizeof *values)) {
        for (size_t row = 0; row < batch.lines.count; row++) values[row] = value_at(&batch.lines, row);
        column = column_of(values, batch.lines.count, 1);
    }
    PyMem_Free(values);
    release(&batch);
    return column;
}

static PyObject *order(PyObject *module, PyObject *args) {
    Py_buffer offsets, bytes;
    Column keys;
    Row *rows = NULL;
    PyObject *places = NULL;
    if (!PyArg_ParseTuple(args, "y*y*", &offsets, &bytes)) return NULL;
    if (as_column(&offsets, &bytes, &keys) && resize(&rows, keys.count, 2 * sizeof *rows) &&
        (places = PyBytes_FromStringAndSize(NULL, keys.count * 4))) {
        for (size_t row = 0; row < keys.count; row++) rows[row] = (Row){head_at(value_at(&keys, row), 0), row};
        sort_rows(&keys, rows, rows + keys.count, keys.count, 0);
        for (size_t at = 0; at < keys.count; at++) ((uint32_t *)PyBytes_AS_STRING(places))[at] = rows[at].number;
    }
    PyMem_Free(rows);
    PyBuffer_Release(&offsets);
    PyBuffer_Release(&bytes);
    return places;
}

static PyObject *ranges(PyObject *module, PyObject *args) {
    Py_buffer given[4];
    Column keys, cuts;
    uint64_t *heads = NULL;
    PyObject *numbers = NULL;
    if (!PyArg_ParseTuple(args, "y*y*y*y*", given, given + 1, given + 2, given + 3)) return NULL;
    if (as_column(given, given + 1, &keys) && as_column(given + 2, given + 3, &cuts) &&
        resize(&heads, cuts.count, sizeof *heads) && (numbers = PyBytes_FromStringAndSize(NULL, keys.count * 4))) {
        for (size_t cut = 0; cut < cuts.count; cut++) heads[cut] = head_at(value_at(&cuts, cut), 0);
        for (size_t row = 0; row < keys.count; row++)
            ((uint32_t *)PyBytes_AS_STRING(numbers))[row] = range_of(value_at(&keys, row), &cuts, heads);
    }
    PyMem_Free(heads);
    for (int place = 0; place < 4; place++) PyBuffer_Release(given + place);
    return numbers;
}

static PyMethodDef functions[] = {
    {"sort", sort, METH_VARARGS, NULL},
    {"partition", partition, METH_VARARGS, NULL},
    {"fields", fields, METH_VARARGS, NULL},
    {"lines", lines, METH_VARARGS, NULL},
    {"order", order, METH_VARARGS, NULL},
    {"ranges", ranges, METH_VARARGS, NULL},
    {0},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_lines", .m_methods = functions};

PyMODINIT_FUNC PyInit__lines(void) { return PyModuleDef_Init(&definition); }
