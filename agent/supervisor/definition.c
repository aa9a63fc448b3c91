#include "agent/supervisor/definition.h"

#include "base/file.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The file has a line for its format, and then the words of a message, the last of which says whether it stands. */
static const char heading[] = "eddy pipeline, version 1\n";

int eddy_definition_check_name(const char *name, struct eddy_error *err)
{
    bool is_plain = true;
    for (const char *c = name; *c; c++)
        is_plain &= (unsigned char)*c >= ' ' && *c != '/';
    if (is_plain && name[0] != '\0' && name[0] != '.' && strlen(name) <= EDDY_MAX_PIPELINE_NAME)
        return 0;
    return eddy_fail(err, EINVAL, "'%s' cannot name a pipeline: a name has 1 to %d bytes, no slash and no dot first",
                     name, EDDY_MAX_PIPELINE_NAME);
}

int eddy_definition_read(struct eddy_definition *definition, const char *path, const char *name, struct eddy_error *err)
{
    const char *base = strrchr(path, '/') ? strrchr(path, '/') + 1 : path, *dot = strrchr(base, '.');
    struct eddy_buffer text = {0};
    int status = eddy_file_read(strcmp(path, "-") == 0 ? "/dev/stdin" : path, &text, err);
    *definition = (struct eddy_definition){
        .name = name ? eddy_format("%s", name)
                     : eddy_copy_text(base, dot && dot > base ? (size_t)(dot - base) : strlen(base)),
        .directory = getcwd(NULL, 0),
        .file = eddy_format("%s", path),
        .text = text.data,
    };
    if (status == 0 && strlen(text.data) != text.length)
        return eddy_fail(err, EINVAL, "%s has zero bytes in it, as UTF-16 has; a script must be saved as UTF-8", path);
    return status < 0 || definition->directory ? status
                                               : eddy_fail_system(err, errno, "cannot find the working directory");
}

void eddy_definition_free(struct eddy_definition *definition)
{
    free(definition->name);
    free(definition->directory);
    free(definition->file);
    free(definition->text);
    *definition = (struct eddy_definition){0};
}

struct eddy_definition eddy_definition_of(const struct eddy_message *message)
{
    char *words[4];
    for (size_t i = 0; i < EDDY_COUNT(words); i++)
        words[i] = eddy_format("%s", eddy_message_word(message, i));
    return (struct eddy_definition){words[0], words[1], words[2], words[3]};
}

int eddy_definition_store(const struct eddy_definition *definition, const struct eddy_namespace *space, bool standing,
                          struct eddy_error *err)
{
    char *folder = eddy_pipeline_folder(space, definition->name);
    char *path = eddy_format("%s/definition", folder), *partial = eddy_format("%s.tmp", path);
    struct eddy_buffer bytes = {0};
    eddy_buffer_printf(&bytes, "%s", heading);
    const char *words[] = {EDDY_DEFINITION_WORDS(definition), standing ? "standing" : ""};
    for (size_t i = 0; i < EDDY_COUNT(words); i++)
        eddy_buffer_append(&bytes, words[i], strlen(words[i]) + 1);
    int status = eddy_folder_make(folder, err);
    status = status < 0 ? status : eddy_file_write_synced(partial, bytes.data, bytes.length, err);
    if (status == 0 && rename(partial, path) < 0)
        status = eddy_fail_system(err, errno, "cannot replace %s", path);
    eddy_buffer_free(&bytes);
    free(partial);
    free(path);
    free(folder);
    return status;
}

int eddy_definition_load(struct eddy_definition *definition, const struct eddy_namespace *space, const char *name,
                         bool *standing, struct eddy_error *err)
{
    char *folder = eddy_pipeline_folder(space, name), *path = eddy_format("%s/definition", folder);
    struct eddy_buffer bytes = {0};
    int status = eddy_file_read(path, &bytes, err);
    if (status == 0 && strncmp(bytes.data, heading, strlen(heading)) != 0)
        status = eddy_fail(err, EBADMSG, "%s is not the definition of a pipeline, version 1", path);
    if (status == 0) {
        struct eddy_message words = {.body = {bytes.data + strlen(heading), bytes.length - strlen(heading), 0}};
        *definition = eddy_definition_of(&words);
        *standing = *eddy_message_word(&words, 4) != '\0';
    }
    eddy_buffer_free(&bytes);
    free(path);
    free(folder);
    return status;
}

struct eddy_pipeline *eddy_rehearse(const struct eddy_definition *definition, struct eddy_pipeline_options options,
                                    struct eddy_error *err)
{
    options.mode = EDDY_REHEARSAL;
    options.name = definition->name;
    options.counters = NULL;
    struct eddy_pipeline *pipeline = eddy_pipeline_open(&options, (struct eddy_console){0}, err);
    struct eddy_value *last = pipeline ? eddy_pipeline_run(pipeline, definition->file, definition->text, err) : NULL;
    eddy_unref(last);
    if (last)
        return pipeline;
    eddy_pipeline_close(pipeline);
    return NULL;
}
