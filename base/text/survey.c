#include "base/text/survey.h"

#include "base/text/characters.h"
#include "base/text/number.h"

#include <stdlib.h>
#include <sys/param.h>
#include <xxhash.h>

/* Symbols stay in the dictionary for good, so long or mostly different texts are a STRING. */
enum { LONGEST_SYMBOL = 64, HASH_BITS = 1 << 17, MOST_SYMBOL_HASHES = HASH_BITS / 2 };

#define BIT(number) (UINT64_C(1) << (number))

/* Rules out words, times and ISO dates at a glance. */
static bool may_be_number(eddy_span text)
{
    const char *bytes = text.data;
    return (unsigned char)((bytes[0] | 32) - 'a') >= 26 && !(text.length > 2 && bytes[2] == ':') &&
           !(text.length > 7 && bytes[4] == bytes[7] && (bytes[4] == '-' || bytes[4] == '.'));
}

EDDY_INLINE enum eddy_sort sort_plain_number(struct eddy_survey *survey, struct eddy_plain_number number)
{
    if (number.decimals == 0) {
        survey->leading_zero |= (number.starts_with_zero && number.whole_digits > 1) || number.digits > INT64_MAX;
    } else {
        bool may_be_thousands = number.decimals == 3 && number.whole_digits <= 3 && !number.starts_with_zero;
        *(may_be_thousands ? &survey->unsure_mark : &survey->shows_point) = survey->fraction_after_point = true;
    }
    return EDDY_SORT_NUMBER;
}

static enum eddy_sort sort_number(struct eddy_survey *survey, eddy_span text)
{
    struct eddy_numeral numeral, otherwise;
    if (!may_be_number(text))
        return EDDY_SORT_TEXT;
    bool point = eddy_numeral_scan(text, '.', &numeral);
    if (!point || numeral.has_fraction || numeral.has_groups) {
        bool comma = eddy_numeral_scan(text, ',', &otherwise);
        if (!point && !comma)
            return EDDY_SORT_TEXT;
        survey->shows_point |= !comma;
        survey->shows_comma |= !point;
        survey->unsure_mark |= point && comma && numeral.has_groups != otherwise.has_groups;
        survey->fraction_after_point |= point && numeral.has_fraction;
        survey->fraction_after_comma |= comma && otherwise.has_fraction;
        return EDDY_SORT_NUMBER;
    }
    survey->leading_zero |= numeral.leading_zero || numeral.digits > INT64_MAX;
    return EDDY_SORT_NUMBER;
}

static enum eddy_sort sort_moment(struct eddy_survey *survey, eddy_span text)
{
    struct eddy_moment moment;
    if (!eddy_moment_scan_iso(text, EDDY_EITHER_FIRST, &survey->last_date, &moment) &&
        !eddy_moment_scan(text, EDDY_EITHER_FIRST, &moment))
        return EDDY_SORT_TEXT;
    survey->kinds |= BIT(moment.type);
    if (moment.days > INT32_MAX / 86400 - 1 || moment.days < INT32_MIN / 86400)
        survey->kinds |= BIT(EDDY_LONG); /* too far from 1970 for a DATETIME */
    survey->shows_day_first |= moment.orders == EDDY_DAY_FIRST;
    survey->shows_month_first |= moment.orders == EDDY_MONTH_FIRST;
    survey->unsure_date |= moment.ambiguous;
    if (eddy_type_family(moment.type) == EDDY_FAMILY_TIME_OF_DAY)
        return EDDY_SORT_CLOCK;
    return moment.type == EDDY_MONTH ? EDDY_SORT_MONTH : EDDY_SORT_DATED;
}

static enum eddy_sort sort_array(struct eddy_survey *survey, eddy_span text, uint64_t line)
{
    eddy_span rest = {(const char *)text.data + 1, text.length - 2};
    if (memchr(rest.data, '[', rest.length))
        return EDDY_SORT_TEXT;
    if (!survey->elements)
        survey->elements = eddy_alloc(1, sizeof *survey->elements);
    while (rest.data)
        eddy_survey_add(survey->elements, &(struct eddy_piece){.text = eddy_next_element(&rest)}, line);
    return EDDY_SORT_ARRAY;
}

static bool is_code(eddy_span text)
{
    const char *bytes = text.data;
    for (size_t i = 0; i < text.length; i++)
        if (!eddy_is_digit(bytes[i]) && (bytes[i] < 'A' || bytes[i] > 'z') && bytes[i] != '.' && bytes[i] != '-')
            return false;
    bool lower_case_word = bytes[text.length - 1] >= 'a';
    return !lower_case_word && (bytes[0] >= 'A' || bytes[text.length - 1] >= 'A');
}

static void count_text(struct eddy_survey *survey, eddy_span text)
{
    survey->codes += is_code(text);
    if (!survey->hashes)
        survey->hashes = eddy_alloc(HASH_BITS / 64, sizeof *survey->hashes);
    uint64_t hash = XXH3_64bits(text.data, text.length) % HASH_BITS;
    survey->distinct += !(survey->hashes[hash / 64] & BIT(hash % 64));
    survey->hashes[hash / 64] |= BIT(hash % 64);
}

static enum eddy_sort sort_cell(struct eddy_survey *survey, eddy_span text, uint64_t line)
{
    const char *bytes = text.data;
    struct eddy_plain_number number;
    if (eddy_plain_number_scan(text, &number))
        return sort_plain_number(survey, number);
    if (bytes[0] == '[' && bytes[text.length - 1] == ']')
        return sort_array(survey, text, line);
    if (text.length == 3 && bytes[0] == '\'' && bytes[2] == '\'' && (unsigned char)bytes[1] < 0x80)
        return EDDY_SORT_CHARACTER;
    if ((bytes[text.length - 1] | 32) == 'e' && (eddy_spells(text, "true") || eddy_spells(text, "false")))
        return EDDY_SORT_TRUTH;
    enum eddy_sort sort = sort_number(survey, text);
    return sort == EDDY_SORT_TEXT ? sort_moment(survey, text) : sort;
}

void eddy_survey_add(struct eddy_survey *survey, const struct eddy_piece *cell, uint64_t line)
{
    eddy_span text = eddy_trim(cell->text);
    if (text.length == 0)
        return;
    survey->longest = MAX(survey->longest, cell->text.length);
    enum eddy_sort sort = sort_cell(survey, text, line);
    if (sort == EDDY_SORT_TEXT) {
        if (eddy_spells_null(text))
            return;
        count_text(survey, text);
    }
    /* In a bare number of JSON a point is decimal, even if the column's strings show that their mark is a comma. */
    if (cell->is_number && !survey->fraction_after_comma)
        survey->fraction_after_comma = memchr(text.data, '.', text.length);
    survey->quoted_numbers += sort == EDDY_SORT_NUMBER && cell->quoted;
    struct eddy_tally *tally = &survey->sorts[sort];
    if (tally->count++ == 0) {
        tally->first_line = line;
        memcpy(tally->first_text, text.data, MIN(text.length, sizeof tally->first_text - 1));
    }
}

static eddy_type temporal_type(uint64_t kinds)
{
    static const eddy_type finest_first[] = {EDDY_NANOTIMESTAMP, EDDY_TIMESTAMP, EDDY_DATETIME,
                                             EDDY_DATEHOUR,      EDDY_DATE,      EDDY_NANOTIME,
                                             EDDY_TIME,          EDDY_SECOND,    EDDY_MINUTE};
    for (size_t i = 0; i < EDDY_COUNT(finest_first); i++)
        if (kinds & BIT(finest_first[i]))
            return finest_first[i] == EDDY_DATETIME && kinds & BIT(EDDY_LONG) ? EDDY_TIMESTAMP : finest_first[i];
    return EDDY_MONTH;
}

static eddy_type text_type(const struct eddy_survey *survey)
{
    bool short_and_few = survey->longest <= LONGEST_SYMBOL && survey->distinct <= MOST_SYMBOL_HASHES;
    return survey->longest > 0 && short_and_few ? EDDY_SYMBOL : EDDY_STRING;
}

static eddy_type array_type(const struct eddy_survey *elements)
{
    eddy_type type;
    uint64_t line;
    struct eddy_error mixed;
    uint64_t present = 0;
    for (size_t i = 0; i < EDDY_SORTS; i++)
        present += elements->sorts[i].count;
    if (present == 0)
        return EDDY_ARRAY(EDDY_DOUBLE);
    bool values =
        eddy_survey_type(elements, '.', false, &type, &line, &mixed) == 0 && eddy_type_is_column(EDDY_ARRAY(type));
    return values ? EDDY_ARRAY(type) : EDDY_STRING;
}

static eddy_type type_of_sort(const struct eddy_survey *survey, enum eddy_sort sort, char mark)
{
    switch (sort) {
    case EDDY_SORT_NUMBER:
        return (survey->fraction_after_point && mark != ',') || (survey->fraction_after_comma && mark != '.')
                   ? EDDY_DOUBLE
                   : EDDY_LONG;
    case EDDY_SORT_TRUTH:
        return EDDY_BOOL;
    case EDDY_SORT_CHARACTER:
        return EDDY_CHAR;
    case EDDY_SORT_ARRAY:
        return array_type(survey->elements);
    case EDDY_SORT_TEXT:
        return text_type(survey);
    default:
        return temporal_type(survey->kinds);
    }
}

int eddy_survey_type(const struct eddy_survey *survey, char decimal_mark, bool json, eddy_type *type, uint64_t *line,
                     struct eddy_error *err)
{
    enum eddy_sort most = EDDY_SORT_TEXT;
    for (enum eddy_sort sort = 0; sort < EDDY_SORTS; sort++)
        if (survey->sorts[sort].count > survey->sorts[most].count)
            most = sort;
    const struct eddy_tally *odd = NULL;
    uint64_t odd_count = 0;
    for (enum eddy_sort sort = 0; sort < EDDY_SORTS; sort++) {
        const struct eddy_tally *tally = &survey->sorts[sort];
        if (tally->count == 0 || sort == most)
            continue;
        odd_count += tally->count;
        odd = odd && odd->first_line < tally->first_line ? odd : tally;
    }
    *type = type_of_sort(survey, most, decimal_mark);
    bool codes = most == EDDY_SORT_NUMBER && survey->leading_zero;
    if (*type == EDDY_LONG)
        codes |= (odd && odd_count == survey->codes) || (json && survey->quoted_numbers == survey->sorts[most].count);
    if (codes || (odd && (odd_count >= survey->sorts[most].count || most == EDDY_SORT_TEXT || most == EDDY_SORT_ARRAY)))
        *type = text_type(survey);
    if (!odd || eddy_type_family(*type) == EDDY_FAMILY_TEXT)
        return 0;
    *line = odd->first_line;
    eddy_fail_cell(err, (eddy_span){odd->first_text, strlen(odd->first_text)},
                   "is not a valid %s, as most of the column is", eddy_type_name(*type).text);
    return eddy_error_help(err, "mend the cell, or give a schema in which the column is a STRING");
}

struct eddy_dialect eddy_survey_dialect(const struct eddy_survey *surveys, size_t count, size_t column, char delimiter)
{
    const struct eddy_survey *own = &surveys[column];
    bool point = own->shows_point, comma = own->shows_comma;
    bool day_first = own->shows_day_first, month_first = own->shows_month_first;
    for (size_t i = 0; i < count; i++) {
        if (surveys[i].sorts[EDDY_SORT_TEXT].count > 0)
            continue;
        if (!own->shows_point && !own->shows_comma) {
            point |= surveys[i].shows_point;
            comma |= surveys[i].shows_comma;
        }
        if (!own->shows_day_first && !own->shows_month_first) {
            day_first |= surveys[i].shows_day_first;
            month_first |= surveys[i].shows_month_first;
        }
    }
    struct eddy_dialect dialect = {.usual_mark = delimiter == ';' ? ',' : '.', .date_orders = EDDY_EITHER_FIRST};
    /* Between commas, or in JSON, a point is decimal unless the column itself shows otherwise. */
    if (point != comma && (point || own->shows_comma || (delimiter && delimiter != ',')))
        dialect.decimal_mark = point ? '.' : ',';
    if (day_first != month_first)
        dialect.date_orders = day_first ? EDDY_DAY_FIRST : EDDY_MONTH_FIRST;
    return dialect;
}

void eddy_survey_free(struct eddy_survey *survey)
{
    if (survey->elements)
        eddy_survey_free(survey->elements);
    free(survey->elements);
    free(survey->hashes);
}
