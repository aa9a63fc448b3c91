/* What the libFuzzer targets share. Those of binary formats make a sound sample when they start, and take each input as
 * edits to it, so that they need no seeds and follow the format as it changes. */
#ifndef EDDY_TESTS_FUZZ_FUZZ_H
#define EDDY_TESTS_FUZZ_FUZZ_H

#include "base/memory.h"
#include "base/schema.h"
#include "base/symbols.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

extern struct eddy_error fuzz_error;

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition))
_Noreturn void fuzz_fail(const char *condition);

/* Makes each of `files` a copy of its sample, with the input's edits: bytes replaced, inserted or cut. */
void fuzz_edit(const struct eddy_buffer *samples, struct eddy_buffer *files, size_t count, eddy_span input);

/* A copy with no spare room, so that ASan sees a read past its end. Valid until the next call. */
eddy_span fuzz_exact_copy(const struct eddy_buffer *bytes);

/* A name in a folder on tmpfs that is removed at exit. Valid until the next call. */
const char *fuzz_path(const char *name);
void fuzz_write(const char *name, const void *bytes, size_t length);

/* Columns of every way of storing. */
const struct eddy_schema *fuzz_schema(void);
/* Rows of them, valid until the next call. */
struct eddy_rows fuzz_rows(struct eddy_symbols *symbols, size_t first, size_t count);
/* Reads every byte that the rows lead to. */
void fuzz_touch(const struct eddy_schema *schema, const struct eddy_rows *rows);

#endif
