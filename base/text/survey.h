/* What the cells of a column show about its type and its dialect. */
#ifndef EDDY_BASE_TEXT_SURVEY_H
#define EDDY_BASE_TEXT_SURVEY_H

#include "base/text/dialect.h"
#include "base/text/records.h"

enum eddy_sort {
    EDDY_SORT_TEXT,
    EDDY_SORT_NUMBER,
    EDDY_SORT_TRUTH,
    EDDY_SORT_CHARACTER,
    EDDY_SORT_MONTH,
    EDDY_SORT_DATED,
    EDDY_SORT_CLOCK,
    EDDY_SORT_ARRAY,
    EDDY_SORTS
};

/* Zeroed, it has seen nothing. */
struct eddy_survey {
    struct eddy_tally {
        uint64_t count;
        uint64_t first_line;
        char first_text[64];
    } sorts[EDDY_SORTS];
    uint64_t kinds; /* a bit for each kind of time seen */
    uint64_t codes; /* text such as AAPL or 600519.SH, which may stand among integers */
    uint64_t quoted_numbers;
    bool leading_zero;                               /* or an integer too long to be anything but a code */
    bool fraction_after_point, fraction_after_comma; /* if that is the decimal mark */
    bool shows_point, shows_comma;                   /* as a decimal mark that could be nothing else */
    bool shows_day_first, shows_month_first;
    bool unsure_mark, unsure_date; /* some cell could be read in two ways */
    struct eddy_last_date last_date;
    size_t longest;
    uint64_t *hashes; /* a bit set, to estimate how many different texts there are */
    size_t distinct;
    struct eddy_survey *elements;
};

void eddy_survey_add(struct eddy_survey *survey, const struct eddy_piece *cell, uint64_t line);
/* A type that holds every cell. If a few spoil a column of values, fails and gives the line of the first. */
int eddy_survey_type(const struct eddy_survey *survey, char decimal_mark, bool json, eddy_type *type, uint64_t *line,
                     struct eddy_error *err);
/* The dialect of one of a file's `count` columns. Where it shows nothing itself, it follows the others. */
struct eddy_dialect eddy_survey_dialect(const struct eddy_survey *surveys, size_t count, size_t column, char delimiter);
void eddy_survey_free(struct eddy_survey *survey);

#endif
