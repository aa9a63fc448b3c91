/* The structures of Arrow's C data and stream interfaces, whose layout is fixed by the format. */
#ifndef EDDY_PYTHON_NATIVE_ARROW_H
#define EDDY_PYTHON_NATIVE_ARROW_H

#include "base/symbols.h"
#include "script/eval/value.h"

#define EDDY_ARROW_STREAM "arrow_array_stream"
/* The key of a field's metadata that holds its Eddy type, where Arrow has no type of its own for it. */
#define EDDY_ARROW_TYPE_KEY "eddy.type"

enum { EDDY_ARROW_NULLABLE = 2 };

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *schema);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *array);
    void *private_data;
};

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *stream, struct ArrowSchema *out);
    int (*get_next)(struct ArrowArrayStream *stream, struct ArrowArray *out);
    const char *(*get_last_error)(struct ArrowArrayStream *stream);
    void (*release)(struct ArrowArrayStream *stream);
    void *private_data;
};

/* The array as a vector of `type`, or of its own type if that is EDDY_VOID. A value that the type cannot hold is an
 * error, never NULL. */
struct eddy_value *eddy_arrow_read(const struct ArrowSchema *schema, const struct ArrowArray *array, eddy_type type,
                                   struct eddy_symbols *symbols, struct eddy_error *err);

#endif
