/* Native twins of `JSONCodec.gather` and `quick_json.write_pair`.
 *
 * `gather` keeps each key and its records in one buffer, and makes Python objects only at the end, key by
 * key. A large dict of lists would wait for memory at every record, and so would each later pass over it.
 */
#include "json_text.h"

/* What a key and a record cost beside their text, which is held twice while it becomes objects. */
enum { KEY_OVERHEAD = 320, VALUE_OVERHEAD = 48 };

/* A record in a buffer is its tag and what that announces. Numbers and constants stay unencoded. */
enum { TAG_ONE, TAG_NONE, TAG_TRUE, TAG_FALSE, TAG_INTEGER, TAG_FLOAT, TAG_TEXT };

typedef struct {
    uint64_t hash;
    Buffer buffer; /* the key's text, and then the records */
    size_t key_size, records;
    PyObject *spelled; /* the key, where `encode_key` has made it */
} Entry;

typedef struct {
    Entry *entries; /* in the order of arrival, with room for half as many as there are slots */
    uint32_t *slots; /* an entry's number plus one, by hash */
    size_t count, slot_count;
    Py_ssize_t room;
} Table;

static PyObject *stock_unpack;

static uint64_t hash_of(const char *bytes, size_t size) {
    uint64_t hash = size;
    for (size_t at = 0; at < size; at++) hash = (hash ^ (uint8_t)bytes[at]) * 0x9E3779B97F4A7C15u;
    return hash ^ hash >> 32;
}

static int grow(Table *table) {
    size_t slot_count = table->slot_count ? 2 * table->slot_count : 64;
    Entry *entries = PyMem_Realloc(table->entries, slot_count / 2 * sizeof(Entry));
    if (!entries) return PyErr_NoMemory(), 0;
    table->entries = entries;
    uint32_t *slots = PyMem_Calloc(slot_count, sizeof(uint32_t));
    if (!slots) return PyErr_NoMemory(), 0;
    for (size_t number = 0; number < table->count; number++) {
        size_t slot = entries[number].hash & (slot_count - 1);
        while (slots[slot]) slot = (slot + 1) & (slot_count - 1);
        slots[slot] = number + 1;
    }
    PyMem_Free(table->slots);
    table->slots = slots;
    table->slot_count = slot_count;
    return 1;
}

/* It is added if it is new. */
static Entry *entry_of(Table *table, const char *key, size_t size, PyObject *spelled) {
    if (2 * table->count >= table->slot_count && !grow(table)) return NULL;
    uint64_t hash = hash_of(key, size);
    size_t slot = hash & (table->slot_count - 1);
    for (; table->slots[slot]; slot = (slot + 1) & (table->slot_count - 1)) {
        Entry *entry = &table->entries[table->slots[slot] - 1];
        if (entry->hash == hash && entry->key_size == size && !memcmp(entry->buffer.bytes, key, size))
            return entry;
    }
    Entry *entry = &table->entries[table->count];
    *entry = (Entry){.hash = hash, .key_size = size, .spelled = Py_XNewRef(spelled)};
    table->slots[slot] = ++table->count;
    table->room -= KEY_OVERHEAD + (spelled ? 3 : 2) * size;
    return append(&entry->buffer, key, size) ? entry : NULL;
}

static Entry *entry_for(Table *table, Writer *writer, PyObject *key, PyObject *encode_key) {
    writer->text.size = writer->has_other_spellings = 0;
    if (!write_value(writer, key)) return NULL;
    if (!writer->has_other_spellings) return entry_of(table, writer->text.bytes, writer->text.size, NULL);
    PyObject *spelled = PyObject_CallOneArg(encode_key, key);
    char *bytes;
    Py_ssize_t size;
    int is_bytes = spelled && !PyBytes_AsStringAndSize(spelled, &bytes, &size);
    Entry *entry = is_bytes ? entry_of(table, bytes, size, spelled) : NULL;
    Py_XDECREF(spelled);
    return entry;
}

static inline int append_tag(Buffer *buffer, char tag) { return append(buffer, &tag, 1); }

static int append_record(Table *table, Buffer *buffer, Writer *writer, PyObject *value) {
    table->room -= VALUE_OVERHEAD;
    if (PyLong_CheckExact(value)) {
        int overflow;
        long number = PyLong_AsLongAndOverflow(value, &overflow);
        int32_t small = (int32_t)number;
        if (number == 1) return append_tag(buffer, TAG_ONE);
        if (!overflow && -1000000000 < number && number < 1000000000)
            return append_tag(buffer, TAG_INTEGER) && append(buffer, &small, sizeof small);
    }
    if (PyFloat_CheckExact(value)) {
        double number = PyFloat_AS_DOUBLE(value);
        return append_tag(buffer, TAG_FLOAT) && append(buffer, &number, sizeof number);
    }
    if (value == Py_None) return append_tag(buffer, TAG_NONE);
    if (PyBool_Check(value)) return append_tag(buffer, value == Py_True ? TAG_TRUE : TAG_FALSE);
    writer->text.size = 0;
    if (!write_value(writer, value)) return 0;
    size_t size = writer->text.size;
    table->room -= 2 * size + sizeof size;
    return append_tag(buffer, TAG_TEXT) && append(buffer, &size, sizeof size) &&
           append(buffer, writer->text.bytes, size);
}

static int add_pair(Table *table, Writer *writer, PyObject *given, PyObject *encode_key) {
    int is_plain = PyTuple_CheckExact(given) && PyTuple_GET_SIZE(given) == 2;
    PyObject *pair = is_plain ? Py_NewRef(given) : PyObject_CallOneArg(stock_unpack, given);
    Entry *entry = pair ? entry_for(table, writer, PyTuple_GET_ITEM(pair, 0), encode_key) : NULL;
    int added = entry && append_record(table, &entry->buffer, writer, PyTuple_GET_ITEM(pair, 1));
    if (added) entry->records++;
    Py_XDECREF(pair);
    return added;
}

static inline void read_into(void *target, size_t size, const char **at) {
    memcpy(target, *at, size);
    *at += size;
}

static PyObject *next_record(const char **at) {
    int32_t small;
    double number;
    size_t size;
    switch (*(*at)++) {
    case TAG_ONE: return PyLong_FromLong(1);
    case TAG_NONE: Py_RETURN_NONE;
    case TAG_TRUE: Py_RETURN_TRUE;
    case TAG_FALSE: Py_RETURN_FALSE;
    case TAG_INTEGER: read_into(&small, sizeof small, at); return PyLong_FromLong(small);
    case TAG_FLOAT: read_into(&number, sizeof number, at); return PyFloat_FromDouble(number);
    }
    read_into(&size, sizeof size, at);
    *at += size;
    return PyBytes_FromStringAndSize(*at - size, size);
}

static int move_into(PyObject *held, Entry *entry) {
    const char *at = entry->buffer.bytes;
    PyObject *key = entry->spelled ? Py_NewRef(entry->spelled) : PyBytes_FromStringAndSize(at, entry->key_size);
    PyObject *records = key ? PyList_New(entry->records) : NULL;
    int moved = records != NULL;
    at += entry->key_size;
    for (size_t number = 0; moved && number < entry->records; number++) {
        PyObject *record = next_record(&at);
        PyList_SET_ITEM(records, number, record);
        moved = record != NULL;
    }
    moved = moved && !PyDict_SetItem(held, key, records);
    Py_XDECREF(key);
    Py_XDECREF(records);
    return moved;
}

/* Frees the table, and gives its content unless something has been raised. */
static PyObject *emptied(Table *table) {
    PyObject *held = PyErr_Occurred() ? NULL : PyDict_New();
    int collects = PyGC_Disable(); /* these lists are in no cycle, so a collection would only cost time */
    PyMem_Free(table->slots);
    for (size_t number = 0; number < table->count; number++) {
        Entry *entry = &table->entries[number];
        if (held && !move_into(held, entry)) Py_CLEAR(held);
        PyMem_Free(entry->buffer.bytes);
        Py_XDECREF(entry->spelled);
    }
    PyMem_Free(table->entries);
    if (collects) PyGC_Enable();
    return held;
}

static PyObject *gather(PyObject *module, PyObject *args) {
    PyObject *given, *encode_key, *pair;
    Table table = {0};
    Writer writer = {0};
    if (!PyArg_ParseTuple(args, "OnO", &given, &table.room, &encode_key)) return NULL;
    PyObject *pairs = PyObject_GetIter(given);
    if (!pairs) return NULL;
    int more = 0;
    while (!more && (pair = PyIter_Next(pairs))) {
        int added = add_pair(&table, &writer, pair, encode_key);
        Py_DECREF(pair);
        if (!added) break;
        more = table.room <= 0 || table.count >= INT32_MAX;
    }
    Py_DECREF(pairs);
    PyMem_Free(writer.text.bytes);
    PyObject *held = emptied(&table);
    return held ? Py_BuildValue("NO", held, more ? Py_True : Py_False) : NULL;
}

static PyObject *write_pair(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (count != 2) return PyErr_Format(PyExc_TypeError, "write_pair takes a key and a value");
    Writer writer = {0};
    int written = write_value(&writer, args[0]) && write_text(&writer, "\t") && write_value(&writer, args[1]);
    PyObject *line = written ? PyBytes_FromStringAndSize(writer.text.bytes, writer.text.size) : NULL;
    PyMem_Free(writer.text.bytes);
    return line;
}

static PyMethodDef functions[] = {
    {"gather", gather, METH_VARARGS, NULL},
    {"write_pair", (PyCFunction)(void (*)(void))write_pair, METH_FASTCALL, NULL},
    {NULL, NULL, 0, NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_records", NULL, -1, functions};

PyMODINIT_FUNC PyInit__records(void) {
    PyObject *twin = PyImport_ImportModule("mrjob_lelb._user.records.quick_json");
    int found = twin && (stock_dumps = PyObject_GetAttrString(twin, "dumps")) &&
                (stock_encode_string = PyObject_GetAttrString(twin, "encode_string")) &&
                (stock_unpack = PyObject_GetAttrString(twin, "unpacked"));
    Py_XDECREF(twin);
    return found ? PyModule_Create(&definition) : NULL;
}
