/* One call of streamEngineParser: parser.c plans the chain, and assemble.c makes its engines. */
#ifndef EDDY_ENGINES_ROUTE_PARSER_H
#define EDDY_ENGINES_ROUTE_PARSER_H

#include "engines/route/stages.h"

struct eddy_chain_parser {
    struct eddy_chain chain;
    struct eddy_call *call;
    const char *name;
    const struct eddy_ast *place;
    const struct eddy_field *time[2]; /* a date and a time of day, or one column, or none */
    size_t time_count;
    bool uses_clock;
    struct eddy_field time_out; /* between stages; VOID if there is none */
};

static inline struct eddy_stage *eddy_stage_at(struct eddy_chain_parser *parser, size_t index)
{
    return &parser->chain.stages[index];
}

static inline bool eddy_stage_passes_time(const struct eddy_chain_parser *parser, const struct eddy_stage *stage)
{
    return stage->kind != EDDY_REACTIVE_STAGE || parser->time_count > 0;
}

struct eddy_stage_name {
    char text[160];
};
struct eddy_stage_name eddy_stage_name(const struct eddy_chain_parser *parser, size_t index);
struct eddy_value *eddy_stage_code(struct eddy_chain_parser *parser, size_t index, const struct eddy_formula *formula);
/* Whether this stage takes filter, keyPurgeFilter or contextByColumn: it is of their kind and has their columns. */
bool eddy_stage_takes(struct eddy_chain_parser *parser, size_t index, const char *parameter);

/* Gives the engine that takes the input. A failure leaves none. */
struct eddy_value *eddy_stages_create(struct eddy_chain_parser *parser);

#endif
