/* Finds how a file is laid out: its format, its delimiter, and which of its first lines is the header. */
#include "base/text/characters.h"
#include "base/text/dialect.h"
#include "base/text/number.h"
#include "base/text/records.h"

#include <sys/param.h>

enum { HEAD_RECORDS = 100, PATIENT_RECORDS = 10 };

/* What one of the first records looks like under one delimiter. */
struct outline {
    struct eddy_position start, end;
    uint64_t line;
    size_t cells;
    size_t filled;   /* cells that are not empty */
    size_t matched;  /* cells that are a wanted name */
    uint64_t values; /* a bit for each cell that is a number or a time; cells past 63 share the last */
    bool remark;
};

struct head {
    struct outline records[HEAD_RECORDS];
    size_t count;
    char delimiter;
    size_t width;     /* the usual number of cells */
    size_t agreement; /* records that have so many */
    size_t best;      /* the first of those that match the most names */
};

static bool is_value(eddy_span text)
{
    struct eddy_numeral numeral;
    struct eddy_moment moment;
    return eddy_numeral_scan(text, '.', &numeral) || eddy_numeral_scan(text, ',', &numeral) ||
           eddy_moment_scan(text, EDDY_EITHER_FIRST, &moment);
}

static void outline_record(const struct eddy_records *records, const struct eddy_schema *wanted, bool may_be_header,
                           struct outline *outline)
{
    const char *first = records->cells[0].text.data, *end = first + records->cells[0].text.length;
    outline->cells = records->count;
    outline->remark = !records->cells[0].quoted &&
                      (eddy_skip(&first, end, "# ") || eddy_skip(&first, end, "//") || eddy_skip(&first, end, "sep="));
    for (size_t i = 0; i < records->count; i++) {
        eddy_span text = records->cells[i].text;
        char name[EDDY_MAX_NAME + 1];
        bool value = is_value(text);
        outline->filled += text.length > 0;
        outline->values |= (uint64_t)value << MIN(i, 63);
        outline->matched +=
            wanted && may_be_header && eddy_copy_name(eddy_trim(text), name) && eddy_schema_find(wanted, name);
    }
}

static void read_head(struct eddy_records *records, char delimiter, const struct eddy_schema *wanted, struct head *head)
{
    struct eddy_position start = records->next;
    struct eddy_error misquoted; /* under a wrong delimiter; under the right one it is reported with its row */
    *head = (struct head){.delimiter = delimiter};
    records->delimiter = delimiter;
    for (size_t tries = 0; tries < HEAD_RECORDS; tries++) {
        struct outline outline = {.start = records->next};
        int status = eddy_records_next(records, &misquoted);
        if (status == 0)
            break;
        if (status < 0)
            continue;
        outline.end = records->next;
        outline.line = records->line;
        bool found = wanted && head->records[head->best].matched >= wanted->count;
        outline_record(records, wanted, !found, &outline);
        if (outline.matched > head->records[head->best].matched)
            head->best = head->count;
        if (!outline.remark || outline.matched > 1 || outline.values)
            head->records[head->count++] = outline;
    }
    for (size_t i = 0; i < head->count; i++) {
        size_t same = 0;
        for (size_t j = 0; j < head->count; j++)
            same += head->records[j].cells == head->records[i].cells;
        if (same > head->agreement || (same == head->agreement && head->records[i].cells > head->width)) {
            head->agreement = same;
            head->width = head->records[i].cells;
        }
    }
    records->next = start;
    eddy_arena_reset(&records->arena);
}

static bool is_better(const struct head *head, const struct head *than)
{
    if (head->records[head->best].matched != than->records[than->best].matched)
        return head->records[head->best].matched > than->records[than->best].matched;
    return (head->width > 1 ? head->agreement : 0) > (than->width > 1 ? than->agreement : 0);
}

/* The first record that names about as many columns as the rows fill. A title is narrower, or stands apart. */
static size_t guess_header(const struct head *head)
{
    size_t widest = 0;
    uint64_t values = 0;
    for (size_t i = 0; i < head->count; i++) {
        if (head->records[i].cells == head->width) {
            widest = MAX(widest, head->records[i].filled);
            values |= head->records[i].values;
        }
    }
    for (size_t i = 0; i + 1 < head->count; i++) {
        const struct outline *record = &head->records[i], *next = record + 1;
        /* An index column, as pandas writes it, has no name. */
        bool narrow = record->filled + (record->cells == head->width && record->filled > 1) < widest;
        bool row = record->cells == head->width && record->values && next->values == record->values;
        bool apart = next->line > record->end.line || record->values || record->filled < next->filled;
        bool above_names = values && !next->values && next->filled >= widest && i + 2 < head->count;
        if (row || !(narrow || (apart && above_names)))
            return i;
    }
    return head->count > 1 && head->records[head->count - 1].values ? 0 : head->count - 1;
}

static int name_columns(struct eddy_records *records, struct eddy_error *err)
{
    while (records->count > 1 && records->cells[records->count - 1].text.length == 0)
        records->count--;
    for (size_t i = 0; i < records->count; i++) {
        eddy_span text = records->cells[i].text;
        char name[EDDY_MAX_NAME + 1];
        if (!eddy_copy_name(eddy_trim(text), name))
            return eddy_fail_cell(err, text, "is not a column name: it is too long, or holds a NUL");
        if (eddy_utf8_prefix(text) < text.length)
            return eddy_fail(err, EILSEQ, "the name of column %zu is not valid UTF-8", i + 1);
        if (name[0] == '\0')
            snprintf(name, sizeof name, "col%zu", i);
        EDDY_TRY(eddy_schema_add(&records->columns, name, EDDY_STRING, err));
    }
    return 1;
}

static int take_header(struct eddy_records *records, const struct head *head, struct eddy_error *err)
{
    size_t chosen = head->records[head->best].matched > 0 ? head->best : guess_header(head);
    const struct outline *header = &head->records[chosen];
    uint64_t below = 0;
    for (size_t i = chosen + 1; i < head->count; i++)
        below |= head->records[i].values;
    records->delimiter = head->delimiter;
    records->next = header->start;
    EDDY_TRY(eddy_records_next(records, err));
    /* A name may be a number, such as a year, but then some other column has a word above its values. */
    if (header->matched == 0 && header->values && !(below & ~header->values && header->filled >= head->width)) {
        eddy_fail(err, EINVAL, "there is no header: this line holds values, not names");
        return eddy_error_help(err, "start the file with a line that names the columns");
    }
    records->header_is_quoted = eddy_records_all_quoted(records);
    return name_columns(records, err);
}

static int check_is_text(const char *at, const char *end, struct eddy_error *err)
{
    static const struct {
        const char *magic, *kind, *cure;
    } packings[] = {
        {"\x1f\x8b", "compressed with gzip", "unpack it with zcat, or compress it with zstd"},
        {"\3757zXZ", "compressed with xz", "unpack it with xzcat, or compress it with zstd"},
        {"PK\3\4", "a workbook or a zip archive", "save the sheet as CSV, or unzip the archive"},
        {"\xd0\xcf\x11\xe0", "a workbook", "save the sheet as CSV"},
        {"PAR1\x15", "a Parquet file", "publish it from Python, or export it as CSV"},
    };
    for (size_t i = 0; i < EDDY_COUNT(packings); i++) {
        if (eddy_skip(&at, end, packings[i].magic)) {
            eddy_fail(err, EINVAL, "this is not text: it is %s", packings[i].kind);
            return eddy_error_help(err, "%s", packings[i].cure);
        }
    }
    if (memchr(at, 0, MIN((size_t)(end - at), 8)) || (unsigned char)*at >= 0xfe)
        return eddy_fail(err, EILSEQ, "this is not UTF-8 text: it may be UTF-16");
    return 0;
}

int eddy_records_find_header(struct eddy_records *records, char delimiter, const struct eddy_schema *wanted,
                             struct eddy_error *err)
{
    const char *at = records->text.data, *end = at + records->text.length;
    while (at < end && (eddy_is_blank(*at) || *at == '\r' || *at == '\n'))
        at++;
    if (at == end)
        return records->ended ? eddy_fail(err, ENODATA, "the file is empty") : 0;
    const char *after_bracket = at + 1;
    while (after_bracket < end && (unsigned char)*after_bracket <= ' ')
        after_bracket++;
    records->delimiter = 0;
    if (*at == '{' || (*at == '[' && after_bracket < end && *after_bracket == '{'))
        return 1;
    records->line = 1;
    EDDY_TRY(check_is_text(at, end, err));

    struct head best, head;
    read_head(records, delimiter ? delimiter : ',', wanted, &best);
    for (const char *other = delimiter ? "" : "\t;|"; *other; other++) {
        read_head(records, *other, wanted, &head);
        if (is_better(&head, &best))
            best = head;
    }
    bool named = best.records[best.best].matched > 0;
    if (!named && !records->ended && best.count < PATIENT_RECORDS)
        return 0;
    if (best.count > 0)
        return take_header(records, &best, err);
    records->delimiter = best.delimiter;
    EDDY_TRY(eddy_records_next(records, err));
    eddy_fail(err, EINVAL, "there is no header");
    return eddy_error_help(err, "CSV needs a line of names, and JSON Lines may have no remark above its first object");
}
