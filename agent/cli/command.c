#include "agent/cli/command.h"

#include "base/memory.h"
#include "base/near.h"
#include "ringbuf/reader.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_LONG_OPTION = 256 };

static size_t count_options(const struct eddy_command *command)
{
    size_t count = 0;
    while (count < EDDY_MAX_OPTIONS && command->options[count].name)
        count++;
    return count;
}

static void print_option(const struct eddy_option *option)
{
    char letter[8] = "", form[64];
    if (option->letter)
        snprintf(letter, sizeof letter, "-%c,", option->letter);
    snprintf(form, sizeof form, "--%s %s", option->name, option->value ? option->value : "");
    printf("  %-3s %-18s %s\n", letter, form, option->help);
}

static void print_usage(const struct eddy_command *command, FILE *out)
{
    fprintf(out, "usage: eddy %s%s%s%s\n", command->name, count_options(command) ? " [OPTION...]" : "",
            command->arguments ? " " : "", command->arguments ? command->arguments : "");
}

static void print_help(const struct eddy_command *command)
{
    print_usage(command, stdout);
    if (command->summary)
        printf("\n%s.\n", command->summary);
    if (command->details)
        printf("%s\n", command->details);
    putchar('\n');
    for (size_t i = 0; i < count_options(command); i++)
        print_option(&command->options[i]);
    print_option(&(struct eddy_option){"help", NULL, "show this text", 'h'});
}

int eddy_wrong_call(struct eddy_invocation *call, const char *format, ...)
{
    if (call->wrong)
        return -EINVAL;
    va_list args;
    va_start(args, format);
    eddy_vfail(call->err, EINVAL, format, args);
    va_end(args);
    call->wrong = true;
    return -EINVAL;
}

static void refuse_option(struct eddy_invocation *call, const char *word)
{
    if (call->wrong)
        return;
    eddy_wrong_call(call, "%s has no option '%s'", call->command->name, word);
    struct eddy_near near = {.wanted = word + strspn(word, "-")};
    for (size_t i = 0; i < count_options(call->command); i++)
        eddy_near_offer(&near, call->command->options[i].name);
    eddy_near_help(&near, NULL, call->err);
}

/* Returns whether help was asked for. */
static bool parse_words(struct eddy_invocation *call, int argc, char **argv)
{
    const struct eddy_option *options = call->command->options;
    size_t count = count_options(call->command);
    struct option long_options[EDDY_MAX_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
    char letters[2 * EDDY_MAX_OPTIONS + 3] = ":h", *letter = letters + 2;
    for (size_t i = 0; i < count; i++) {
        int value = options[i].letter ? options[i].letter : FIRST_LONG_OPTION + (int)i;
        long_options[i + 1] = (struct option){options[i].name, options[i].value != NULL, NULL, value};
        if (options[i].letter)
            *letter++ = options[i].letter;
        if (options[i].letter && options[i].value)
            *letter++ = ':';
    }
    for (int found; (found = getopt_long(argc, argv, letters, long_options, NULL)) != -1;) {
        if (found == 'h')
            return true;
        if (found == ':')
            eddy_wrong_call(call, "option '%s' needs a value", argv[optind - 1]);
        if (found == '?')
            refuse_option(call, optopt > 0 && optopt < FIRST_LONG_OPTION ? (char[]){'-', optopt, 0} : argv[optind - 1]);
        for (size_t i = 0; i < count; i++) {
            if (found != long_options[i + 1].val)
                continue;
            call->values[i] = options[i].value ? optarg : "";
            /* An unset variable would otherwise mean the working directory. */
            if (options[i].value && strcmp(options[i].value, "DIR") == 0 && optarg[0] == '\0')
                eddy_wrong_call(call, "--%s needs a folder, but its value is empty", options[i].name);
        }
    }
    call->args = argv + optind;
    call->count = argc - optind;
    if (call->count < call->command->least)
        eddy_wrong_call(call, "%s needs %s", call->command->name, call->command->arguments);
    if (call->count > call->command->most)
        eddy_wrong_call(call, "unexpected argument '%s'", call->args[call->command->most]);
    return false;
}

int eddy_command_main(const struct eddy_command *command, int argc, char **argv)
{
    struct eddy_error err;
    struct eddy_invocation call = {.command = command, .err = &err};
    if (parse_words(&call, argc, argv)) {
        print_help(command);
        return 0;
    }
    int status = call.wrong ? -EINVAL : command->run(&call);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == 0)
        status = eddy_fail_system(&err, errno ? errno : EIO, "cannot write the output");
    if (status >= 0)
        return status;
    eddy_error_print(&err, stderr);
    if (call.wrong)
        print_usage(command, stderr);
    return call.wrong ? 2 : 1;
}

const char *eddy_option_text(const struct eddy_invocation *call, const char *name, const char *absent)
{
    for (size_t i = 0; i < count_options(call->command); i++)
        if (strcmp(call->command->options[i].name, name) == 0 && call->values[i])
            return call->values[i];
    return absent;
}

bool eddy_option_flag(const struct eddy_invocation *call, const char *name)
{
    return eddy_option_text(call, name, NULL) != NULL;
}

int64_t eddy_option_int(struct eddy_invocation *call, const char *name, int64_t absent, int64_t least, int64_t most)
{
    const char *text = eddy_option_text(call, name, NULL);
    if (!text)
        return absent;
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (end != text && *end == '\0' && errno == 0 && number >= least && number <= most)
        return number;
    if (most == INT64_MAX)
        eddy_wrong_call(call, "--%s takes a whole number from %" PRId64 " up, not '%s'", name, least, text);
    else
        eddy_wrong_call(call, "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'", name, least, most,
                        text);
    return absent;
}

int64_t eddy_option_offset(struct eddy_invocation *call, const char *name, const char *absent)
{
    const char *from = eddy_option_text(call, name, absent);
    if (strcmp(from, "new") == 0 || strcmp(from, "-1") == 0)
        return EDDY_FROM_NEW;
    if (strcmp(from, "oldest") == 0 || strcmp(from, "-3") == 0)
        return EDDY_FROM_OLDEST;
    return eddy_option_int(call, name, 0, 0, INT64_MAX);
}

int64_t eddy_option_seconds(struct eddy_invocation *call, const char *name, int64_t absent)
{
    const char *text = eddy_option_text(call, name, NULL);
    char *end;
    double seconds = text ? strtod(text, &end) : 0;
    if (text && end != text && *end == '\0' && seconds >= 0 && seconds <= 1e9)
        return (int64_t)(seconds * 1e9);
    if (text)
        eddy_wrong_call(call, "--%s takes a number of seconds, not '%s'", name, text);
    return absent;
}

enum eddy_text_format eddy_option_format(struct eddy_invocation *call, enum eddy_text_format absent)
{
    const char *text = eddy_option_text(call, "format", NULL);
    if (text && !call->wrong && eddy_text_format_parse(text, &absent, call->err) < 0)
        call->wrong = true;
    return absent;
}

struct eddy_reader_options eddy_option_reader(struct eddy_invocation *call)
{
    const char *delimiter = eddy_option_text(call, "delimiter", "");
    delimiter = strcmp(delimiter, "\\t") == 0 ? "\t" : delimiter;
    if (strlen(delimiter) > 1)
        eddy_wrong_call(call, "--delimiter takes one character, not '%s'", delimiter);
    return (struct eddy_reader_options){.delimiter = delimiter[0],
                                        .encoding = eddy_option_text(call, "encoding", NULL)};
}
