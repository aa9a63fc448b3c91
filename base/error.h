/* Functions that can fail return 0 or a negative errno, and fill the caller's error. */
#ifndef EDDY_BASE_ERROR_H
#define EDDY_BASE_ERROR_H

#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#define EDDY_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Returns from the caller if `call` fails. For functions that hold nothing to release. */
#define EDDY_TRY(call) \
    do { \
        int try_status = (call); \
        if (try_status < 0) \
            return try_status; \
    } while (0)

/* Where a fault lies. It holds copies, so it outlives the text. */
struct eddy_place {
    uint32_t line; /* from 1; 0 if there is no place */
    uint32_t column;
    uint32_t caret_at, caret_width; /* display columns in `excerpt` */
    char file[256];
    char excerpt[256];
};

struct eddy_error {
    int code; /* an errno; EINVAL for a fault in what the user wrote */
    char message[768];
    char help[512];
    struct eddy_place place;
};

/* Starts `err` afresh with this message and returns -code. The arguments may point into `err`. */
int eddy_fail(struct eddy_error *err, int code, const char *format, ...) EDDY_PRINTF(3);
int eddy_vfail(struct eddy_error *err, int code, const char *format, va_list args);
/* The same, followed by the system's text for `code`. */
int eddy_fail_system(struct eddy_error *err, int code, const char *format, ...) EDDY_PRINTF(3);

/* These add to a filled error and return its -code. */
int eddy_error_prefix(struct eddy_error *err, const char *format, ...) EDDY_PRINTF(2);
int eddy_error_help(struct eddy_error *err, const char *format, ...) EDDY_PRINTF(2);
/* Points at bytes [start, end) of `text`, unless the error has a place already: the innermost is the most exact. */
int eddy_error_locate(struct eddy_error *err, const char *file, const char *text, size_t start, size_t end);

void eddy_error_print(const struct eddy_error *err, FILE *out);

#endif
