/* A pipeline's engines by name. */
#include "engines/core/internal.h"

#include "base/near.h"
#include "engines/kinds.h"

#include <stdlib.h>
#include <string.h>

struct eddy_engines *eddy_engines_new(struct eddy_runtime *runtime, struct eddy_engine_host *host)
{
    static struct eddy_engine_host plain_host;
    struct eddy_engines *engines = eddy_alloc(1, sizeof *engines);
    engines->runtime = runtime;
    engines->host = host ? host : &plain_host;
    pthread_mutex_init(&engines->lock, NULL);
    eddy_runtime_add_builtins(runtime, eddy_core_builtins, engines);
    eddy_runtime_add_builtins(runtime, eddy_stat_builtins, engines);
    for (const struct eddy_builtin *const *builtins = eddy_kind_builtins; *builtins; builtins++)
        eddy_runtime_add_builtins(runtime, *builtins, engines);
    return engines;
}

void eddy_engines_free(struct eddy_engines *engines)
{
    if (!engines)
        return;
    EDDY_EACH (struct eddy_value *, value, engines->values)
        eddy_unref(*value);
    eddy_buffer_free(&engines->values);
    pthread_mutex_destroy(&engines->lock);
    free(engines);
}

static struct eddy_value **slot_of(struct eddy_engines *engines, const char *name)
{
    EDDY_EACH (struct eddy_value *, value, engines->values)
        if (strcmp(eddy_engine_of(*value, NULL)->name, name) == 0)
            return value;
    return NULL;
}

struct eddy_value *eddy_engines_list(struct eddy_engines *engines)
{
    pthread_mutex_lock(&engines->lock);
    struct eddy_value *list = eddy_tuple_new(engines->values.length / sizeof list);
    for (size_t i = 0; i < list->count; i++)
        list->items[i] = eddy_ref(((struct eddy_value **)engines->values.data)[i]);
    pthread_mutex_unlock(&engines->lock);
    return list;
}

struct eddy_value *eddy_engines_find(struct eddy_engines *engines, const char *name, struct eddy_error *err)
{
    pthread_mutex_lock(&engines->lock);
    struct eddy_value **slot = slot_of(engines, name), *found = slot ? eddy_ref(*slot) : NULL;
    if (!found) {
        struct eddy_near near = {.wanted = name};
        EDDY_EACH (struct eddy_value *, value, engines->values)
            eddy_near_offer(&near, eddy_engine_of(*value, NULL)->name);
        eddy_fail(err, EINVAL, "there is no engine '%s'", name);
        eddy_near_help(&near, "engines", err);
    }
    pthread_mutex_unlock(&engines->lock);
    return found;
}

static bool take_out(struct eddy_engines *engines, struct eddy_engine *engine)
{
    pthread_mutex_lock(&engines->lock);
    bool is_listed = eddy_list_remove(&engines->values, engine->value);
    pthread_mutex_unlock(&engines->lock);
    return is_listed;
}

int eddy_engines_add(struct eddy_engines *engines, struct eddy_engine *engine, struct eddy_error *err)
{
    pthread_mutex_lock(&engines->lock);
    bool is_taken = slot_of(engines, engine->name);
    if (!is_taken)
        *(struct eddy_value **)eddy_buffer_extend(&engines->values, sizeof engine->value) = eddy_ref(engine->value);
    pthread_mutex_unlock(&engines->lock);
    if (is_taken) {
        eddy_fail(err, EINVAL, "there is already an engine named '%s'", engine->name);
        return eddy_error_help(err, "dropStreamEngine(\"%s\") removes it.", engine->name);
    }
    int status = engines->host->created ? engines->host->created(engines->host, engine, err) : 0;
    if (status < 0 && take_out(engines, engine))
        eddy_unref(engine->value);
    return status;
}

void eddy_engines_drop(struct eddy_engines *engines, struct eddy_engine *engine)
{
    if (!take_out(engines, engine))
        return;
    eddy_engine_hold(engine);
    engine->dropped = true;
    engine->deadline = EDDY_NEVER;
    eddy_engine_release(engine);
    if (engines->host->dropped)
        engines->host->dropped(engines->host, engine);
    eddy_unref(engine->value);
}
