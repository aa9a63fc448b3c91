#include "agent/history/stored.h"
#include "base/near.h"
#include "ringbuf/log/log.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#define SCHEME "dfs://"

/* A name becomes one file name: what would leave the folder, or hide in it, is written as %XX. */
static void put_name(struct eddy_buffer *path, const char *name, size_t length)
{
    eddy_buffer_printf(path, "/");
    for (size_t i = 0; i < length; i++)
        if (name[i] == '/' || name[i] == '%' || (name[i] == '.' && i == 0))
            eddy_buffer_printf(path, "%%%02X", name[i]);
        else
            eddy_buffer_printf(path, "%c", name[i]);
}

char *eddy_history_path(const struct eddy_namespace *space, const char *database, const char *name,
                        struct eddy_error *err)
{
    size_t start = strlen(SCHEME), end = strlen(database);
    while (end > start && database[end - 1] == '/')
        end--;
    if (strncmp(database, SCHEME, start) != 0 || end == start) {
        eddy_fail(err, EINVAL, "a database is named like \"" SCHEME "market\", not \"%s\"", database);
        return NULL;
    }
    if (name[0] == '\0') {
        eddy_fail(err, EINVAL, "the name of a stored table must not be empty");
        return NULL;
    }
    struct eddy_buffer path = {0};
    eddy_buffer_printf(&path, "%s/history", eddy_namespace_data(space));
    put_name(&path, database + start, end - start);
    put_name(&path, name, strlen(name));
    return path.data;
}

char *eddy_history_split(char *address)
{
    char *slash = strrchr(address, '/');
    if (strncmp(address, SCHEME, strlen(SCHEME)) != 0 || slash <= address + strlen(SCHEME) || slash[1] == '\0')
        return NULL;
    *slash = '\0';
    return slash + 1;
}

static void explain_absence(const struct eddy_namespace *space, char *path, const char *database, const char *name,
                            struct eddy_error *err)
{
    eddy_fail(err, ENOENT, "there is no stored table '%s' in %s", name, database);
    *strrchr(path, '/') = '\0';
    DIR *listing = opendir(path);
    struct eddy_near near = {.wanted = name};
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (entry->d_name[0] != '.' && strcmp(entry->d_name, name) != 0)
            eddy_near_offer(&near, entry->d_name);
    if (listing)
        closedir(listing);
    if (near.listed[0] != '\0')
        eddy_near_help(&near, "tables", err);
    else
        eddy_error_help(err,
                        "'eddy import' makes one. The data folder is %s; 'eddy run' has an empty one without --data.",
                        eddy_namespace_data(space));
}

struct eddy_value *eddy_history_load(const struct eddy_history *history, const char *database, const char *name,
                                     struct eddy_error *err)
{
    const struct eddy_namespace *space = history->space;
    char *path = eddy_history_path(space, database, name, err);
    if (!path)
        return NULL;
    struct eddy_value *table = eddy_stored_open(history, path, NULL, err);
    if (!table && err->code == ENOENT) {
        char *log = eddy_format("%s/tables%s", eddy_namespace_data(space), strrchr(path, '/'));
        table = eddy_stored_open(history, log, strrchr(log, '/') + 1, err);
        free(log);
    }
    if (!table && err->code == ENOENT && history->find_unlogged)
        table = history->find_unlogged(history, name);
    if (!table && err->code == ENOENT)
        explain_absence(space, path, database, name, err);
    free(path);
    return table;
}

static struct eddy_value *load_table(struct eddy_call *call)
{
    const char *database = eddy_arg_text(call, "database", ""), *name = eddy_arg_text(call, "tableName", "");
    return call->failed ? NULL : eddy_history_load(eddy_call_context(call), database, name, call->err);
}

static struct eddy_value *exists_table(struct eddy_call *call)
{
    struct eddy_value *table EDDY_HELD = load_table(call);
    return table || call->err->code == ENOENT ? eddy_int_new(EDDY_BOOL, table != NULL) : NULL;
}

static struct eddy_value *drop_table(struct eddy_call *call)
{
    const char *database = eddy_arg_text(call, "database", ""), *name = eddy_arg_text(call, "tableName", "");
    const struct eddy_history *history = eddy_call_context(call);
    char *path = call->failed ? NULL : eddy_history_path(history->space, database, name, call->err);
    int status = !path ? -EINVAL : history->read_only ? 0 : eddy_log_remove(path, call->err);
    if (status == -ENOENT)
        explain_absence(history->space, path, database, name, call->err);
    free(path);
    return status < 0 ? NULL : eddy_void_new();
}

const struct eddy_builtin eddy_history_builtins[] = {
    {"loadTable", "database, tableName", "Opens a stored table, or a persistent stream table's log.", load_table, NULL},
    {"existsTable", "database, tableName", "Tells whether loadTable would find the table.", exists_table, NULL},
    {"dropTable", "database, tableName", "Deletes a stored table.", drop_table, NULL},
    {0},
};
