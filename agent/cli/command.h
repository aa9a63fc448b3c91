/* A command of the `eddy` program. Each has a file of its own, and a line in the list in main.c. */
#ifndef EDDY_AGENT_CLI_COMMAND_H
#define EDDY_AGENT_CLI_COMMAND_H

#include "base/text/codec.h"

enum { EDDY_MAX_OPTIONS = 16, EDDY_ANY_NUMBER = INT32_MAX };

struct eddy_option {
    const char *name;  /* without its dashes */
    const char *value; /* for help, as in "DIR"; NULL for a flag */
    const char *help;
    char letter; /* a short form, if it has one */
};

#define EDDY_FORMAT_OPTION(absent) \
    { \
        "format", "F", "table, csv or jsonl (default: " absent ")", 'f' \
    }

#define EDDY_READER_OPTIONS \
    {"delimiter", "C", "the character between cells, or \\t (default: found in the file)", 0}, \
    { \
        "encoding", "NAME", "the text's encoding, as iconv names it (default: UTF-8)", 0 \
    }

struct eddy_invocation {
    const struct eddy_command *command;
    char **args;
    size_t count;
    const char *values[EDDY_MAX_OPTIONS];
    bool wrong; /* the call itself is at fault: `err` says how, and the exit status is 2 */
    struct eddy_error *err;
};

struct eddy_command {
    const char *name;
    const char *arguments; /* for help: "TABLE [FILE]" */
    size_t least, most;    /* how many of them */
    const char *summary;   /* one line; NULL keeps the command out of the list */
    const char *details;   /* may be NULL */
    struct eddy_option options[EDDY_MAX_OPTIONS];
    /* Returns 0; or a negative errno, with `err` filled; or 1 for a failure that it has reported itself. */
    int (*run)(struct eddy_invocation *call);
};

/* Parses the words after the command's name, runs it, reports a failure and returns the exit status. */
int eddy_command_main(const struct eddy_command *command, int argc, char **argv);

/* Options by name. A bad one sets `wrong`, so a command reads them all and then returns -EINVAL if that is set. */
const char *eddy_option_text(const struct eddy_invocation *call, const char *name, const char *absent);
bool eddy_option_flag(const struct eddy_invocation *call, const char *name);
int64_t eddy_option_int(struct eddy_invocation *call, const char *name, int64_t absent, int64_t least, int64_t most);
/* An offset, or EDDY_FROM_* for "new" and "oldest". */
int64_t eddy_option_offset(struct eddy_invocation *call, const char *name, const char *absent);
/* In ns. */
int64_t eddy_option_seconds(struct eddy_invocation *call, const char *name, int64_t absent);
enum eddy_text_format eddy_option_format(struct eddy_invocation *call, enum eddy_text_format absent);
/* From EDDY_READER_OPTIONS. */
struct eddy_reader_options eddy_option_reader(struct eddy_invocation *call);
/* Sets `wrong`, keeps the first such message and returns -EINVAL. */
int eddy_wrong_call(struct eddy_invocation *call, const char *format, ...) EDDY_PRINTF(2);

#endif
