#include "agent/cli/support.h"
#include "agent/runtime/report.h"

static size_t count_open(const struct eddy_client_status *clients, size_t count)
{
    size_t open = 0;
    for (size_t i = 0; i < count; i++)
        open += clients[i].state <= EDDY_CLIENT_STALLED;
    return open;
}

static void add_table(void *report, struct eddy_ring *ring, const struct eddy_ring_status *status)
{
    const struct eddy_schema *schema = eddy_ring_schema(ring);
    struct eddy_buffer columns = {0};
    for (size_t i = 0; i < schema->count; i++)
        eddy_buffer_printf(&columns, "%s%s %s", i ? ", " : "", schema->fields[i].name,
                           eddy_type_name(schema->fields[i].type).text);
    eddy_report_add(report,
                    (eddy_cell[]){eddy_text_cell(eddy_ring_name(ring)),
                                  eddy_text_cell(eddy_kind_name(status->settings.kind)), eddy_int_cell(status->head),
                                  eddy_int_cell(status->oldest), eddy_int_cell(status->discarded),
                                  eddy_int_cell(status->capacity), eddy_int_cell(status->memory_bytes),
                                  eddy_int_cell(count_open(status->publishers, status->publisher_count)),
                                  eddy_int_cell(count_open(status->subscribers, status->subscriber_count)),
                                  eddy_text_cell(columns.data)});
    eddy_buffer_free(&columns);
}

static int run(struct eddy_invocation *call)
{
    enum eddy_text_format format = eddy_option_format(call, EDDY_FORMAT_TABLE);
    struct eddy_namespace *space = call->wrong ? NULL : eddy_cli_namespace(call->err);
    if (!space)
        return -call->err->code;
    EDDY_HELD struct eddy_value *report =
        eddy_report_new("name STRING, kind STRING, rows LONG, oldest LONG, discarded LONG, capacity LONG, "
                        "bytes LONG, publishers INT, subscribers INT, columns STRING");
    int status = eddy_each_table(space, add_table, report, stderr, call->err);
    int printed = status < 0 ? status : eddy_table_print(report, format, stdout, call->err);
    eddy_namespace_close(space);
    return printed < 0 ? printed : status;
}

const struct eddy_command eddy_ls_command = {
    .name = "ls",
    .summary = "List the namespace's stream tables",
    .options = {EDDY_FORMAT_OPTION("table")},
    .run = run,
};
