/* Summing words in a hash table. `_tally.pyi` says what each function does. */
#include "column.h"

#define BLOCK_WORDS 256               /* hashed at once */
#define BLOCK_BYTES (2 * BLOCK_WORDS) /* of a text, in which no more words can end */

typedef struct {
    uint64_t head, hash;
    uint32_t start, size;
} Word;

typedef struct {
    uint64_t head;
    uint32_t size, number; /* of the word, from 1; 0 in a free slot */
} Slot;

/* Words keep the order in which they came, so the result does not depend on the seed. */
typedef struct {
    const uint8_t *bytes, *end; /* all words lie between these */
    Slot *slots;                /* twice `room`, which is a power of two */
    uint32_t *starts, *sizes;
    uint64_t *counts, seed;
    size_t count, room;
} Table;

static void release(Table *table) {
    PyMem_Free(table->slots);
    PyMem_Free(table->starts);
    PyMem_Free(table->sizes);
    PyMem_Free(table->counts);
}

static inline uint64_t mixed(uint64_t hash) {
    hash *= 0x9E3779B97F4A7C15;
    return hash ^ hash >> 32;
}

/* It also asks for the word's slot, so that a block of words waits for the memory only once. */
static inline Word word_at(const Table *table, size_t start, size_t size) {
    const uint8_t *word = table->bytes + start;
    /* Reading past the word, where allowed, saves a branch on its size. A shift by 64 is undefined. */
    int half = 4 * Py_MIN(size, 8);
    uint64_t head = head_of(word, table->end - word) & ~(UINT64_MAX >> half >> half);
    uint64_t hash = mixed(head ^ table->seed) + size;
    for (size_t at = 8; at < size; at += 8) hash = mixed(hash) ^ head_of(word + Py_MIN(at, size - 8), 8);
    hash = mixed(mixed(hash));
    __builtin_prefetch(&table->slots[hash & (2 * table->room - 1)]);
    return (Word){head, hash, start, size};
}

/* The word's slot, or the free one where it belongs. */
static inline Slot *slot_of(const Table *table, Word word) {
    for (size_t place = word.hash;; place++) {
        Slot *slot = &table->slots[place & (2 * table->room - 1)];
        if (!slot->number) return slot;
        if (slot->head != word.head || slot->size != word.size) continue;
        if (word.size <= 8) return slot;
        const uint8_t *known = table->bytes + table->starts[slot->number - 1];
        if (!memcmp(table->bytes + word.start, known, word.size)) return slot;
    }
}

static int grow(Table *table, size_t room) {
    if (!resize(&table->starts, room, 4) || !resize(&table->sizes, room, 4) ||
        !resize(&table->counts, room, 8) || !resize(&table->slots, room, 2 * sizeof(Slot)))
        return 0;
    table->room = room;
    memset(table->slots, 0, room * 2 * sizeof(Slot));
    for (size_t row = 0; row < table->count; row++) {
        Word word = word_at(table, table->starts[row], table->sizes[row]);
        *slot_of(table, word) = (Slot){word.head, word.size, row + 1};
    }
    return 1;
}

static inline int add(Table *table, Word word, uint64_t count) {
    Slot *slot = slot_of(table, word);
    if (slot->number) return table->counts[slot->number - 1] += count, 1;
    table->starts[table->count] = word.start;
    table->sizes[table->count] = word.size;
    table->counts[table->count] = count;
    *slot = (Slot){word.head, word.size, ++table->count};
    return table->count < table->room || grow(table, 2 * table->room);
}

/* `guess` is of the distinct words. */
static int begin(Table *table, const Py_buffer *bytes, size_t guess) {
    size_t room = 16;
    while (room < guess) room *= 2;
    table->bytes = bytes->buf;
    table->end = table->bytes + bytes->len;
    table->seed = mixed((uintptr_t)table); /* the stack's address differs from run to run */
    return fits_offsets(bytes->len) && grow(table, room);
}

static PyObject *result_of(Table *table) {
    size_t size = 0, count = table->count;
    for (size_t row = 0; row < count; row++) size += table->sizes[row];
    PyObject *words = PyBytes_FromStringAndSize(NULL, size);
    if (!words) return NULL;
    uint32_t *offsets = table->starts, at = 0; /* there is always room for one more */
    for (size_t row = 0; row < count; at += table->sizes[row++]) {
        memcpy(PyBytes_AS_STRING(words) + at, table->bytes + table->starts[row], table->sizes[row]);
        offsets[row] = at;
    }
    offsets[count] = at;
    return Py_BuildValue("y#Ny#", offsets, (Py_ssize_t)(count + 1) * 4, words,
                         table->counts, (Py_ssize_t)count * 8);
}

static int add_text(Table *table) {
    static const uint8_t is_space[256] = {
        [' '] = 1, ['\t'] = 1, ['\n'] = 1, ['\v'] = 1, ['\f'] = 1, ['\r'] = 1,
    };
    const uint8_t *bytes = table->bytes;
    size_t size = table->end - bytes, found = 0;
    uint32_t edges[BLOCK_BYTES + 2]; /* starts and ends in turn, found without branches */
    uint8_t was_space = 1;
    Word words[BLOCK_WORDS];
    for (size_t block = 0; block < size; block += BLOCK_BYTES) {
        for (size_t at = block, end = Py_MIN(block + BLOCK_BYTES, size); at < end; at++) {
            uint8_t space = is_space[bytes[at]];
            edges[found] = at;
            found += space ^ was_space;
            was_space = space;
        }
        for (size_t at = 0; at < found / 2; at++)
            words[at] = word_at(table, edges[2 * at], edges[2 * at + 1] - edges[2 * at]);
        for (size_t at = 0; at < found / 2; at++)
            if (!add(table, words[at], 1)) return 0;
        if (found % 2) edges[0] = edges[found - 1];
        found %= 2;
    }
    return !found || add(table, word_at(table, edges[0], size - edges[0]), 1);
}

/* It stops early once there are more than `most` distinct words. */
static int add_column(Table *table, const Column *column, const Py_buffer *counts, size_t most) {
    Word words[BLOCK_WORDS];
    if (counts->buf && (size_t)counts->len != column->count * 8) return refuse("each word has one count");
    for (size_t first = 0; first < column->count && table->count <= most; first += BLOCK_WORDS) {
        size_t found = Py_MIN(BLOCK_WORDS, column->count - first);
        for (size_t at = 0; at < found; at++)
            words[at] = word_at(table, column->offsets[first + at], value_at(column, first + at).size);
        for (size_t at = 0; at < found; at++) {
            uint64_t count = 1;
            if (counts->buf) memcpy(&count, (const char *)counts->buf + (first + at) * 8, 8);
            if (!add(table, words[at], count)) return 0;
        }
    }
    return 1;
}

static PyObject *count_lines(PyObject *module, PyObject *args) {
    const char *text;
    Py_ssize_t size;
    uint32_t lines = 0;
    if (!PyArg_ParseTuple(args, "y#", &text, &size) || !fits_offsets(size)) return NULL;
    for (Py_ssize_t at = 0; at < size; at++) lines += text[at] == '\n';
    return PyLong_FromUnsignedLong(lines);
}

static PyObject *of_text(PyObject *module, PyObject *args) {
    Py_buffer text;
    Table table = {0};
    if (!PyArg_ParseTuple(args, "y*", &text)) return NULL;
    size_t guess = Py_MIN(text.len / 48, 1 << 16); /* about what prose has */
    PyObject *result = begin(&table, &text, guess) && add_text(&table) ? result_of(&table) : NULL;
    release(&table);
    PyBuffer_Release(&text);
    return result;
}

static PyObject *of_words(PyObject *module, PyObject *args) {
    Py_buffer offsets, bytes, counts = {0};
    Table table = {0};
    Column words;
    Py_ssize_t most;
    if (!PyArg_ParseTuple(args, "ny*y*|y*", &most, &offsets, &bytes, &counts)) return NULL;
    int added = as_column(&offsets, &bytes, &words) &&
                begin(&table, &bytes, Py_MIN(words.count / 2, (size_t)most)) &&
                add_column(&table, &words, &counts, most);
    PyObject *result = !added ? NULL : table.count > (size_t)most ? Py_NewRef(Py_None) : result_of(&table);
    release(&table);
    PyBuffer_Release(&offsets);
    PyBuffer_Release(&bytes);
    PyBuffer_Release(&counts);
    return result;
}

static PyMethodDef functions[] = {
    {"count_lines", count_lines, METH_VARARGS, NULL},
    {"of_text", of_text, METH_VARARGS, NULL},
    {"of_words", of_words, METH_VARARGS, NULL},
    {0},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_tally", .m_methods = functions};

PyMODINIT_FUNC PyInit__tally(void) { return PyModuleDef_Init(&definition); }
