/* Script values: counted, and copied before a write if anyone else holds them. Dictionaries, tables and objects are
 * handles instead, and take their own lock.
 * A function that returns a value gives the caller a count on it, or NULL with `err` filled. Arguments are borrowed.
 * Those that say "borrowed" give no count. */
#ifndef EDDY_SCRIPT_EVAL_VALUE_H
#define EDDY_SCRIPT_EVAL_VALUE_H

#include "base/cell.h"
#include "base/error.h"
#include "base/memory.h"

#include <stdatomic.h>

#define EDDY_MAX_ELEMENTS ((size_t)INT32_MAX)

enum eddy_form {
    EDDY_SCALAR,
    EDDY_PAIR,
    EDDY_VECTOR,
    EDDY_TUPLE,
    EDDY_DICTIONARY,
    EDDY_TABLE, /* in memory; a stream table or an engine is an object */
    EDDY_FUNCTION,
    EDDY_CODE,
    EDDY_OBJECT,
};

struct eddy_value {
    atomic_uint refs;
    enum eddy_form form;
    eddy_type type; /* of a scalar, pair or vector, never an inline array; else EDDY_ANY */
    size_t count;   /* 1 for a scalar, 2 for a pair, or the elements of a vector or tuple */
    union {
        void *cells;               /* stored cells, packed; the value owns the bytes of its spans */
        struct eddy_value **items; /* a tuple's */
        struct eddy_dictionary *dictionary;
        struct eddy_table *table;
        struct eddy_function *function;
        const struct eddy_ast *code; /* the expression between < and > */
        struct eddy_object *object;
    };
};

/* Both accept NULL. */
struct eddy_value *eddy_ref(struct eddy_value *value);
void eddy_unref(struct eddy_value *value);

/* For a local that is released when it goes out of scope. */
#define EDDY_HELD __attribute__((cleanup(eddy_unref_local)))
static inline void eddy_unref_local(struct eddy_value **local)
{
    eddy_unref(*local);
}

/* Gives away such a local's count, which spares two atomic operations. */
static inline struct eddy_value *eddy_hand_over(struct eddy_value **local)
{
    struct eddy_value *value = *local;
    *local = NULL;
    return value;
}

/* An array cell gives a vector of its elements, and a SYMBOL a STRING. */
struct eddy_value *eddy_scalar_new(eddy_type type, eddy_cell cell);
struct eddy_value *eddy_void_new(void);
struct eddy_value *eddy_int_new(eddy_type type, int64_t number);
struct eddy_value *eddy_string_new(const char *text);
struct eddy_value *eddy_code_new(const struct eddy_ast *expression);
/* Of `count` items, all NULL pointers: the caller stores a counted value in each. */
struct eddy_value *eddy_tuple_new(size_t count);

/* Refuses a vector that would pass EDDY_MAX_ELEMENTS or the machine's memory. For sizes that a script chose. */
int eddy_vector_check_size(eddy_type type, uint64_t count, struct eddy_error *err);
/* Of `count` undefined cells, which the caller fills; with two it may then set `form` to EDDY_PAIR.
 * These change a vector that nobody else holds. */
struct eddy_value *eddy_vector_new(eddy_type type, size_t count);
void eddy_vector_resize(struct eddy_value *vector, size_t count);
void eddy_vector_reserve(struct eddy_value *vector, size_t capacity);
void eddy_vector_set(struct eddy_value *vector, size_t index, eddy_cell cell);
void eddy_vector_push(struct eddy_value *vector, eddy_cell cell);
/* Takes the caller's count on `item`. */
void eddy_tuple_push(struct eddy_value *tuple, struct eddy_value *item);
/* Adds `count` stored cells of the vector's type that lie `stride` bytes apart, outside it. */
void eddy_vector_append(struct eddy_value *vector, const void *cells, size_t stride, size_t count);
/* After spans were stored straight into `cells`: copies their bytes into the vector. */
void eddy_vector_own_spans(struct eddy_value *vector, size_t first, size_t count);
/* Of `count` copies of one cell. */
struct eddy_value *eddy_vector_repeat(eddy_type type, eddy_cell cell, size_t count);
/* Elements [first, first + count) of a scalar, pair or vector as a vector, or of a tuple as a tuple. */
struct eddy_value *eddy_vector_slice(const struct eddy_value *vector, size_t first, size_t count);
/* The cells, or a tuple's items, at these positions; NULL where a position is out of range. */
struct eddy_value *eddy_vector_gather(const struct eddy_value *vector, const uint32_t *positions, size_t count);

/* Makes the pair, vector or tuple in `slot` one that nobody else holds, by a copy if need be, and returns it. */
struct eddy_value *eddy_value_own(struct eddy_value **slot);
/* Copies `count` cells of `size` bytes between two strides. A stride of 0 repeats a cell. */
void eddy_copy_cells(void *to, size_t to_stride, const void *from, size_t from_stride, size_t size, size_t count);

/* A scalar, pair or vector. */
static inline bool eddy_value_has_cells(const struct eddy_value *value)
{
    return value->form <= EDDY_VECTOR;
}

/* A pair, vector or tuple. */
static inline bool eddy_value_is_list(const struct eddy_value *value)
{
    return value->form >= EDDY_PAIR && value->form <= EDDY_TUPLE;
}

/* The untyped NULL. */
static inline bool eddy_value_is_void(const struct eddy_value *value)
{
    return value->form == EDDY_SCALAR && value->type == EDDY_VOID;
}

/* Whether its cells are STRINGs or SYMBOLs. */
static inline bool eddy_value_is_text(const struct eddy_value *value)
{
    return value->type == EDDY_STRING || value->type == EDDY_SYMBOL;
}

/* Cell `index` of a scalar, pair or vector. */
static inline eddy_cell eddy_value_cell(const struct eddy_value *value, size_t index)
{
    return eddy_cell_load(value->type, (const char *)value->cells + index * eddy_type_size(value->type));
}

/* The bytes of cell `index` of a STRING, SYMBOL or BLOB value, terminated. Borrowed. */
eddy_span eddy_value_text(const struct eddy_value *value, size_t index);
/* Element `index` of a pair, vector or tuple. */
struct eddy_value *eddy_value_item(struct eddy_value *value, size_t index);
/* As [a, b, ...] joins them: a vector if they are scalars of one family, else a tuple. */
struct eddy_value *eddy_list_new(struct eddy_value *const *items, size_t count);

/* The value with cells of exactly `type`, converted as storing in a column does. For an array type, a tuple gives a
 * cell for each item and anything else is one cell, held as a scalar. A refusal reads "cannot store a STRING as INT".
 */
struct eddy_value *eddy_value_store_as(struct eddy_value *value, eddy_type type, struct eddy_error *err);
/* Element `index` of a type constant, a type's name, or a list of either. */
int eddy_value_as_type(struct eddy_value *value, size_t index, eddy_type *type, struct eddy_error *err);

/* Appends any value as print shows it: 1.5, [1,2], ("a",1), a line for each entry of a dictionary, a table as CSV. */
int eddy_value_format(struct eddy_buffer *out, struct eddy_value *value, struct eddy_error *err);

struct eddy_description {
    char text[64];
};
/* For messages: eddy_describe(value).text is "an INT vector". */
struct eddy_description eddy_describe(const struct eddy_value *value);

/* Orders two cells of one type as comparison does: NULL lowest, text by its bytes. */
int eddy_cell_compare(eddy_type type, eddy_cell a, eddy_cell b);
/* Sorts `positions` stably by these vectors, the first deciding. `descending` may be NULL. */
void eddy_sort_positions(uint32_t *positions, size_t count, struct eddy_value *const *keys, const bool *descending,
                         size_t key_count);

/* With EDDY_ANY as `value_type` it holds any values. Entries keep their order of insertion. */
struct eddy_value *eddy_dictionary_new(eddy_type key_type, eddy_type value_type);
int eddy_dictionary_set(struct eddy_value *dictionary, struct eddy_value *key, struct eddy_value *value,
                        struct eddy_error *err);
/* The entry of a key, or those of a vector of keys; NULL values for keys that it lacks. */
struct eddy_value *eddy_dictionary_get(struct eddy_value *dictionary, struct eddy_value *key, struct eddy_error *err);
/* A BOOL for each key. */
struct eddy_value *eddy_dictionary_has(struct eddy_value *dictionary, struct eddy_value *key, struct eddy_error *err);
int eddy_dictionary_erase(struct eddy_value *dictionary, struct eddy_value *key, struct eddy_error *err);
void eddy_dictionary_clear(struct eddy_value *dictionary);
size_t eddy_dictionary_size(struct eddy_value *dictionary);
/* The entry of a text key, or NULL with no error. */
struct eddy_value *eddy_dictionary_find(struct eddy_value *dictionary, const char *key);
/* A vector; and a vector or a tuple. */
struct eddy_value *eddy_dictionary_keys(struct eddy_value *dictionary);
struct eddy_value *eddy_dictionary_values(struct eddy_value *dictionary);

#endif
