#include "base/near.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

enum { LONGEST = sizeof((struct eddy_near *)0)->best - 1 };

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Edits from `a` to `b`; swapping two neighbours counts as one. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    unsigned char cost[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            int least = (int)(i + j);
            if (i > 0 && j > 0)
                least =
                    MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)least;
        }
    }
    return cost[a_length][b_length];
}

static void list_name(struct eddy_near *near, const char *name)
{
    size_t used = strlen(near->listed), room = sizeof near->listed - used;
    if (used >= 3 && strcmp(near->listed + used - 3, "...") == 0)
        return;
    snprintf(near->listed + used, room, "%s%s", used ? ", " : "", strlen(name) + 8 < room ? name : "...");
}

void eddy_near_offer(struct eddy_near *near, const char *name)
{
    list_name(near, name);
    size_t length = strlen(name), wanted_length = strlen(near->wanted);
    if (length > LONGEST || wanted_length > LONGEST)
        return;
    size_t distance = edit_distance(near->wanted, wanted_length, name, length);
    if (distance <= (wanted_length + 1) / 3 && (near->best[0] == '\0' || distance < near->distance)) {
        memcpy(near->best, name, length + 1);
        near->distance = distance;
    }
}

int eddy_near_help(const struct eddy_near *near, const char *plural, struct eddy_error *err)
{
    bool lists = plural && near->listed[0] != '\0';
    if (near->best[0] != '\0' && lists)
        return eddy_error_help(err, "did you mean '%s'? The %s are %s.", near->best, plural, near->listed);
    if (near->best[0] != '\0')
        return eddy_error_help(err, "did you mean '%s'?", near->best);
    return lists ? eddy_error_help(err, "the %s are %s.", plural, near->listed) : -err->code;
}

int eddy_choice_find(const char *const *choices, const char *text, struct eddy_error *err)
{
    for (int i = 0; choices[i]; i++)
        if (strcasecmp(choices[i], text) == 0)
            return i;
    eddy_fail(err, EINVAL, "must be '%s'", choices[0]);
    for (int i = 1; choices[i]; i++)
        eddy_fail(err, EINVAL, "%s%s'%s'", err->message, choices[i + 1] ? ", " : " or ", choices[i]);
    return eddy_fail(err, EINVAL, "%s, not '%.64s'", err->message, text);
}
