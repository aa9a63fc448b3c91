/* table.h: what publishers and subscribers share: errors, and attaching to a table with a caller's struct. */
#ifndef EDDY_SDK_TABLE_H
#define EDDY_SDK_TABLE_H

#include "ringbuf/layout.h"

#include <eddy.h>

/* Makes `err` this thread's last error, sets errno and returns -1. */
int eddy_sdk_fail(const struct eddy_error *err);
/* The same with text that lasts, and at no cost. */
int eddy_sdk_fail_with(int code, const char *message);

/* Adds the columns of a caller's struct to an empty `schema`, checking their layout. */
int eddy_sdk_describe(const eddy_column *columns, struct eddy_schema *schema, struct eddy_error *err);

struct eddy_sdk_request {
    const char *table, *directory;
    const eddy_column *columns;
    bool publishes, create;
    uint64_t capacity, heap_bytes;
    int64_t timeout;
    const uint64_t *reserved; /* the options' eight */
};

struct eddy_sdk_table {
    struct eddy_ring *ring;
    eddy_column *columns;
    bool awaited;    /* it did not exist when it was asked for */
    size_t row_size; /* of the caller's struct */
};

/* Close it after a failure too. */
int eddy_sdk_table_open(struct eddy_sdk_table *table, const struct eddy_sdk_request *request, struct eddy_error *err);
void eddy_sdk_table_close(struct eddy_sdk_table *table);
eddy_symbol eddy_sdk_intern(const struct eddy_sdk_table *table, const char *text);

#endif
