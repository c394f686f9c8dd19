/* What the native kernels share: byte strings in Arrow's layout, checked as they come from Python.
 *
 * No kernel releases the GIL, so a buffer cannot change between its check and its use.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const uint8_t *bytes;
    size_t size;
} Text;

/* Value i is the bytes from offsets[i] to offsets[i + 1], but for the last `gap` of them. */
typedef struct {
    const uint8_t *bytes;
    const uint32_t *offsets;
    size_t count, gap;
} Column;

static inline Text value_at(const Column *column, size_t row) {
    size_t start = column->offsets[row];
    return (Text){column->bytes + start, column->offsets[row + 1] - start - column->gap};
}

/* Functions that return an int give 0 once they have raised. */
static inline int refuse(const char *message) {
    PyErr_SetString(PyExc_BufferError, message);
    return 0;
}

static inline int fits_offsets(size_t size) {
    return size <= INT32_MAX || refuse("a batch is limited to 2 GiB");
}

static inline int as_column(const Py_buffer *offsets, const Py_buffer *bytes, Column *column) {
    if (offsets->len < 4 || offsets->len % 4 || (uintptr_t)offsets->buf % 4)
        return refuse("offsets are aligned 32-bit numbers, and one at least");
    *column = (Column){bytes->buf, offsets->buf, offsets->len / 4 - 1, 0};
    for (size_t row = 0; row < column->count; row++)
        if (column->offsets[row] > column->offsets[row + 1]) return refuse("the offsets fall");
    if (column->offsets[column->count] > (size_t)bytes->len) return refuse("the offsets pass the end");
    return fits_offsets(bytes->len) && fits_offsets(column->count);
}

/* `array` points to a pointer, which stays valid for PyMem_Free if there is no room. */
static inline int resize(void *array, size_t count, size_t each) {
    void *items;
    memcpy(&items, array, sizeof items);
    items = count < PY_SSIZE_T_MAX / each ? PyMem_Realloc(items, count * each) : NULL;
    if (!items) return PyErr_NoMemory(), 0;
    memcpy(array, &items, sizeof items);
    return 1;
}

/* The first eight bytes, filled up with zeros, as a number of the same order. */
static inline uint64_t head_of(const uint8_t *bytes, size_t size) {
    uint64_t head = 0;
    if (size < 8) {
        for (size_t at = 0; at < size; at++) head |= (uint64_t)bytes[at] << (56 - 8 * at);
        return head;
    }
    memcpy(&head, bytes, 8);
    return PY_LITTLE_ENDIAN ? __builtin_bswap64(head) : head;
}
