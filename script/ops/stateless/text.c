/* Functions of text. They count bytes, and empty text is NULL. */
#include "script/ops/stateless/rules.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_PADDING = 1 << 20 };

static const eddy_span no_text = {"", 0};

static eddy_span part_of(eddy_span text, size_t first, size_t most)
{
    if (first >= text.length)
        return no_text;
    return (eddy_span){(const char *)text.data + first, most < text.length - first ? most : text.length - first};
}

static void text_length(EDDY_STEP_PARAMS)
{
    out->i = in[0].s.length ? (int64_t)in[0].s.length : EDDY_NULL_INT;
}

/* For up to 8 bytes at once: a byte's sum carries into its top bit from the first letter on, and beyond the last. */
EDDY_INLINE void recase_bytes(char *to, const char *from, size_t count, char first)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t bytes = 0;
    memcpy(&bytes, from, count);
    uint64_t sums = (bytes & 0x7f * ones) + (uint64_t)(0x80 - first) * ones;
    bytes ^= (sums & ~(sums - 26 * ones) & ~bytes & 0x80 * ones) >> 2;
    memcpy(to, &bytes, count);
}

/* Only ASCII letters change, whatever the locale. */
EDDY_INLINE eddy_span recased(eddy_span text, char first, struct eddy_run *run)
{
    const char *from = text.data;
    char *copy = eddy_arena_alloc(&run->scratch, text.length);
    size_t step = text.length < 8 ? 1 : 8;
    for (size_t at = 0; at < text.length; at += step) {
        size_t start = MIN(at, text.length - step); /* the last word may overlap the one before */
        if (step == 1)
            recase_bytes(copy + start, from + start, 1, first);
        else
            recase_bytes(copy + start, from + start, 8, first);
    }
    return (eddy_span){copy, text.length};
}

static void to_upper(EDDY_STEP_PARAMS)
{
    out->s = recased(in[0].s, 'a', run);
}

static void to_lower(EDDY_STEP_PARAMS)
{
    out->s = recased(in[0].s, 'A', run);
}

static void trimmed(EDDY_STEP_PARAMS)
{
    const unsigned char *text = in[0].s.data;
    size_t first = 0, end = in[0].s.length;
    while (first < end && isspace(text[first]))
        first++;
    while (end > first && isspace(text[end - 1]))
        end--;
    out->s = part_of(in[0].s, first, end - first);
}

static void substring(EDDY_STEP_PARAMS)
{
    out->s = in[1].i < 0 || in[2].i < 0 ? no_text : part_of(in[0].s, (size_t)in[1].i, (size_t)in[2].i);
}

static void left_part(EDDY_STEP_PARAMS)
{
    out->s = in[1].i < 0 ? no_text : part_of(in[0].s, 0, (size_t)in[1].i);
}

static void right_part(EDDY_STEP_PARAMS)
{
    size_t length = in[0].s.length, wanted = in[1].i < 0 ? 0 : (size_t)in[1].i;
    out->s = part_of(in[0].s, wanted < length ? length - wanted : 0, wanted);
}

static bool gives_null(const eddy_cell *in, eddy_cell *out)
{
    out->i = EDDY_NULL_INT;
    return in[0].s.length == 0 || in[1].s.length == 0;
}

/* Where `part` first is from byte `first` on, or the length of the text. */
static size_t find(eddy_span text, size_t first, eddy_span part)
{
    const char *start = text.data, *found = memmem(start + first, text.length - first, part.data, part.length);
    return found ? (size_t)(found - start) : text.length;
}

static void position_of(EDDY_STEP_PARAMS)
{
    if (gives_null(in, out))
        return;
    size_t at = find(in[0].s, 0, in[1].s);
    out->i = at < in[0].s.length ? (int64_t)at : -1;
}

static void starts_with(EDDY_STEP_PARAMS)
{
    eddy_span text = in[0].s, part = in[1].s;
    if (!gives_null(in, out))
        out->i = text.length >= part.length && memcmp(text.data, part.data, part.length) == 0;
}

static void ends_with(EDDY_STEP_PARAMS)
{
    eddy_span text = in[0].s, part = in[1].s;
    if (!gives_null(in, out))
        out->i = text.length >= part.length &&
                 memcmp((const char *)text.data + text.length - part.length, part.data, part.length) == 0;
}

static size_t after_character(eddy_span text, size_t at)
{
    do
        at++;
    while (at < text.length && (((const unsigned char *)text.data)[at] & 0xc0) == 0x80);
    return at;
}

/* The first place from `at` on where a pattern that starts with this byte can match. */
static size_t next_start(eddy_span text, size_t at, char first)
{
    if (first == '%' || first == '?' || (first & 0xc0) == 0x80)
        return at;
    const char *found = memchr((const char *)text.data + at, first, text.length - at);
    return found ? (size_t)(found - (const char *)text.data) : text.length;
}

/* Only the last % is ever retried, so the time is at most the product of the two lengths. */
static void matches(EDDY_STEP_PARAMS)
{
    if (gives_null(in, out))
        return;
    const char *text = in[0].s.data, *pattern = in[1].s.data;
    size_t at = 0, place = 0, retry_at = 0, retry_place = 0, end = in[1].s.length;
    while (at < in[0].s.length) {
        if (place < end && pattern[place] == '%') {
            retry_place = ++place;
            at = retry_at = place == end ? in[0].s.length : next_start(in[0].s, at, pattern[place]);
        } else if (place < end && (pattern[place] == '?' || pattern[place] == text[at])) {
            at = pattern[place++] == '?' ? after_character(in[0].s, at) : at + 1;
        } else if (retry_place > 0) {
            at = retry_at = next_start(in[0].s, after_character(in[0].s, retry_at), pattern[retry_place]);
            place = retry_place;
        } else {
            break;
        }
    }
    while (place < end && pattern[place] == '%')
        place++;
    out->i = at == in[0].s.length && place == end;
}

static void replaced(EDDY_STEP_PARAMS)
{
    eddy_span text = in[0].s, old = in[1].s, new = in[2].s;
    out->s = text;
    if (text.length == 0 || old.length == 0)
        return;
    size_t count = 0;
    for (size_t at = find(text, 0, old); at < text.length; at = find(text, at + old.length, old))
        count++;
    out->s.length = text.length - count * old.length + count * new.length;
    char *to = eddy_arena_alloc(&run->scratch, out->s.length);
    out->s.data = to;
    for (size_t at = 0; at < text.length;) {
        size_t found = find(text, at, old);
        to = mempcpy(to, (const char *)text.data + at, found - at);
        if (found<text.length &&new.length> 0)
            to = mempcpy(to, new.data, new.length);
        at = found + old.length;
    }
}

static void padded(EDDY_STEP_PARAMS)
{
    eddy_span text = in[0].s, pattern = in[2].s;
    size_t length = in[1].i < 0 ? 0 : (size_t)in[1].i;
    out->s = part_of(text, 0, length);
    if (text.length == 0 || pattern.length == 0 || length <= text.length)
        return;
    if (length > MOST_PADDING) {
        run->status = eddy_fail(run->err, EINVAL, "lpad: length is %zu; the most is %d", length, MOST_PADDING);
        return;
    }
    char *to = eddy_arena_alloc(&run->scratch, length);
    for (size_t i = 0; i < length - text.length; i++)
        to[i] = ((const char *)pattern.data)[i % pattern.length];
    memcpy(to + length - text.length, text.data, text.length);
    out->s = (eddy_span){to, length};
}

struct text_function {
    struct eddy_step step;
    eddy_type result;
    eddy_type takes[3];
    eddy_cell last; /* the default of a third argument */
};

static const struct eddy_term *bind_text(struct eddy_binding *binding)
{
    const struct text_function *function = binding->op->data;
    const struct eddy_term *inputs[3];
    size_t count = binding->signature->count;
    for (size_t i = 0; i < count; i++)
        inputs[i] = binding->args[i] ? eddy_operand(binding, i, function->takes[i])
                                     : eddy_constant(binding, function->takes[i], function->last);
    return eddy_compute_terms(binding, &function->step, function->result, EDDY_SITE(0), inputs, count);
}

static const struct text_function padding = {{.step_name = "padded", .step = padded, .fallible = true},
                                             EDDY_STRING,
                                             {EDDY_STRING, EDDY_LONG, EDDY_STRING},
                                             {.s = {" ", 1}}};

#define TEXT(fn, ...) \
    .bind = bind_text, .data = &(const struct text_function) \
    { \
        {.step_name = #fn, .step = (fn)}, __VA_ARGS__ \
    }

const struct eddy_op eddy_text_ops[] = {
    {"strlen", "X", "The length in bytes.", TEXT(text_length, EDDY_INT, .takes = {EDDY_STRING})},
    {"upper", "X", "X with a to z as capitals.", TEXT(to_upper, EDDY_STRING, .takes = {EDDY_STRING})},
    {"lower", "X", "X with A to Z as small letters.", TEXT(to_lower, EDDY_STRING, .takes = {EDDY_STRING})},
    {"trim", "X", "X without white space at its ends.", TEXT(trimmed, EDDY_STRING, .takes = {EDDY_STRING})},
    {"substr", "X, offset, [length]", "The bytes from offset on: that many, or all.",
     TEXT(substring, EDDY_STRING, {EDDY_STRING, EDDY_LONG, EDDY_LONG}, {.i = INT64_MAX})},
    {"left", "X, n", "The first n bytes.", TEXT(left_part, EDDY_STRING, .takes = {EDDY_STRING, EDDY_LONG})},
    {"right", "X, n", "The last n bytes.", TEXT(right_part, EDDY_STRING, .takes = {EDDY_STRING, EDDY_LONG})},
    {"strpos", "X, str", "Where str first is in X, or -1.",
     TEXT(position_of, EDDY_INT, .takes = {EDDY_STRING, EDDY_STRING})},
    {"startsWith", "X, str", "Whether X begins with str.",
     TEXT(starts_with, EDDY_BOOL, .takes = {EDDY_STRING, EDDY_STRING})},
    {"endsWith", "X, str", "Whether X ends with str.", TEXT(ends_with, EDDY_BOOL, .takes = {EDDY_STRING, EDDY_STRING})},
    {"like", "X, pattern", "Whether X matches a pattern, in which % is any run and ? one character.",
     TEXT(matches, EDDY_BOOL, .takes = {EDDY_STRING, EDDY_STRING})},
    {"strReplace", "str, pattern, replacement", "str with every occurrence of pattern replaced.",
     TEXT(replaced, EDDY_STRING, .takes = {EDDY_STRING, EDDY_STRING, EDDY_STRING})},
    {"lpad", "str, length, [pattern=\" \"]", "str padded on the left, or cut, to that length.", .bind = bind_text,
     .data = &padding},
    {0},
};
