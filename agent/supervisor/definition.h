/* A pipeline as it was deployed. A restart runs this text, whatever has become of the file. */
#ifndef EDDY_AGENT_SUPERVISOR_DEFINITION_H
#define EDDY_AGENT_SUPERVISOR_DEFINITION_H

#include "agent/control/channel.h"
#include "agent/runtime/pipeline.h"

/* Zeroed, it is empty. */
struct eddy_definition {
    char *name;
    char *directory; /* that its paths are relative to */
    char *file;      /* for messages, and to find its modules */
    char *text;
};

/* Reads a script, and names the pipeline after it unless `name` is given. Free it after a failure too. */
int eddy_definition_read(struct eddy_definition *definition, const char *path, const char *name,
                         struct eddy_error *err);
/* Fails unless a pipeline may have this name. */
int eddy_definition_check_name(const char *name, struct eddy_error *err);
void eddy_definition_free(struct eddy_definition *definition);

/* As the first four words of a message. */
#define EDDY_DEFINITION_WORDS(definition) \
    (definition)->name, (definition)->directory, (definition)->file, (definition)->text
struct eddy_definition eddy_definition_of(const struct eddy_message *message);

/* These keep it in the pipeline's folder. An agent starts the `standing` ones without being told to. */
int eddy_definition_store(const struct eddy_definition *definition, const struct eddy_namespace *space, bool standing,
                          struct eddy_error *err);
int eddy_definition_load(struct eddy_definition *definition, const struct eddy_namespace *space, const char *name,
                         bool *standing, struct eddy_error *err);

/* Runs the script without effect, and gives the pipeline that it describes. */
struct eddy_pipeline *eddy_rehearse(const struct eddy_definition *definition, struct eddy_pipeline_options options,
                                    struct eddy_error *err);

#endif
