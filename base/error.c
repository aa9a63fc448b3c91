#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum { EXCERPT_LEAD = 100 };

int eddy_vfail(struct eddy_error *err, int code, const char *format, va_list args)
{
    char message[sizeof err->message];
    vsnprintf(message, sizeof message, format, args);
    memcpy(err->message, message, strlen(message) + 1);
    err->code = code;
    err->help[0] = '\0';
    err->place.line = 0;
    return -code;
}

int eddy_fail(struct eddy_error *err, int code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    eddy_vfail(err, code, format, args);
    va_end(args);
    return -code;
}

int eddy_fail_system(struct eddy_error *err, int code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    eddy_vfail(err, code, format, args);
    va_end(args);
    char reason[128];
    size_t used = strlen(err->message);
    snprintf(err->message + used, sizeof err->message - used, ": %s", strerror_r(code, reason, sizeof reason));
    return -code;
}

int eddy_error_prefix(struct eddy_error *err, const char *format, ...)
{
    char prefix[256];
    va_list args;
    va_start(args, format);
    vsnprintf(prefix, sizeof prefix, format, args);
    va_end(args);
    size_t added = strlen(prefix) + 2, kept = strlen(err->message) + 1;
    if (added + kept > sizeof err->message) /* the cause matters more than one more layer of context */
        return -err->code;
    memmove(err->message + added, err->message, kept);
    memcpy(err->message, prefix, added - 2);
    err->message[added - 2] = ':';
    err->message[added - 1] = ' ';
    return -err->code;
}

int eddy_error_help(struct eddy_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->help, sizeof err->help, format, args);
    va_end(args);
    return -err->code;
}

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static uint32_t count_characters(const char *from, const char *to)
{
    uint32_t count = 0;
    for (; from < to; from++)
        count += !continues_character(*from);
    return count;
}

/* Characters from U+3000 up, which are CJK and emoji, take two terminal cells. */
static uint32_t display_width(const char *from, const char *to)
{
    uint32_t width = count_characters(from, to);
    for (; from < to; from++)
        width += (unsigned char)*from >= 0xe3;
    return width;
}

int eddy_error_locate(struct eddy_error *err, const char *file, const char *text, size_t start, size_t end)
{
    struct eddy_place *place = &err->place;
    if (place->line != 0)
        return -err->code;
    const char *at = text + start, *line = text;
    place->line = 1;
    for (const char *c = text; c < at; c++) {
        if (*c == '\n') {
            place->line++;
            line = c + 1;
        }
    }
    place->column = count_characters(line, at) + 1;
    snprintf(place->file, sizeof place->file, "%s", file);

    const char *from = at - line > EXCERPT_LEAD ? at - EXCERPT_LEAD : line;
    while (from < at && continues_character(*from))
        from++;
    const char *to = at + strcspn(at, "\r\n");
    if (to - from >= (ptrdiff_t)sizeof place->excerpt)
        to = from + sizeof place->excerpt - 1;
    while (to > at && continues_character(*to))
        to--;
    for (const char *c = from; c < to; c++)
        place->excerpt[c - from] = (unsigned char)*c < ' ' ? ' ' : *c;
    place->excerpt[to - from] = '\0';
    place->caret_at = display_width(from, at);
    place->caret_width = display_width(at, text + end < to ? text + end : to);
    return -err->code;
}

void eddy_error_print(const struct eddy_error *err, FILE *out)
{
    const struct eddy_place *place = &err->place;
    flockfile(out);
    if (place->line == 0) {
        fprintf(out, "error: %s\n", err->message);
    } else {
        fprintf(out, "%s:%u:%u: error: %s\n", place->file, place->line, place->column, err->message);
        fprintf(out, "%5u | %s\n      | %*s^", place->line, place->excerpt, (int)place->caret_at, "");
        for (uint32_t i = 1; i < place->caret_width; i++)
            fputc('~', out);
        fputc('\n', out);
    }
    if (err->help[0] != '\0')
        fprintf(out, "help: %s\n", err->help);
    funlockfile(out);
}
