/* Walks JSON objects, and spells their values as a CSV file would, so that one set of rules reads both. Numbers and
 * strings are taken where they lie, which keeps every digit and allocates nothing; jansson reads nested values.
 * Python writes a missing number as a bare NaN, which is not JSON. That is null here. */
#ifndef EDDY_BASE_TEXT_JSON_H
#define EDDY_BASE_TEXT_JSON_H

#include "base/text/records.h"

struct eddy_json {
    const char *start, *at, *end;
    struct eddy_records *records; /* whose arena takes what does not lie in the text */
};

/* Start each object with only a `column` of -1. */
struct eddy_json_key {
    eddy_span text;
    bool is_known;
    int column; /* the last one that a key named */
};

EDDY_INLINE struct eddy_json eddy_json_start(eddy_span text, struct eddy_records *records)
{
    return (struct eddy_json){text.data, text.data, (const char *)text.data + text.length, records};
}

/* These two pass over white space first. */
EDDY_INLINE bool eddy_json_ends(struct eddy_json *json)
{
    while (json->at < json->end && (unsigned char)*json->at <= ' ' &&
           (*json->at == ' ' || *json->at == '\t' || *json->at == '\n' || *json->at == '\r'))
        json->at++;
    return json->at == json->end;
}

EDDY_INLINE bool eddy_json_take(struct eddy_json *json, char mark)
{
    if (eddy_json_ends(json) || *json->at != mark)
        return false;
    json->at++;
    return true;
}

/* After an object's opening brace: gives 1 and its next key, or 0 past its closing one. */
int eddy_json_next_key(struct eddy_json *json, const struct eddy_schema *columns, struct eddy_json_key *key,
                       struct eddy_error *err);
int eddy_json_take_value(struct eddy_json *json, struct eddy_piece *value, struct eddy_error *err);
/* Names the place that `json` has reached. */
int eddy_json_fail(const struct eddy_json *json, const char *fault, struct eddy_error *err);

#endif
