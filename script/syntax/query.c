/* select, exec, insert, update and delete. */
#include "script/syntax/parser.h"

/* A clause may start a line, unless that line assigns to a variable of its name. */
static bool at_clause(const struct eddy_parser *parser, const char *word, const char *second)
{
    const struct eddy_token *after = eddy_peek(parser, 1);
    if (!eddy_token_is_word(parser->next, word))
        return false;
    if (second)
        return eddy_token_is_word(after, second);
    return eddy_continues(parser, parser->next) || !(after->kind == EDDY_TOKEN_END || after->starts_line ||
                                                     eddy_token_among(after, " = += -= *= /= \\= , . ; "));
}

static bool accept_clause(struct eddy_parser *parser, const char *word, const char *second)
{
    if (!at_clause(parser, word, second))
        return false;
    parser->next += second ? 2 : 1;
    return true;
}

static struct eddy_ast *parse_item(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    const struct eddy_token *after = eddy_peek(parser, 1);
    if (eddy_token_is_word(parser->next, "distinct") && after->kind == EDDY_TOKEN_NAME && !eddy_is_keyword(after))
        return eddy_parse_fail(parser, "'select distinct' is not supported; use group by, or distinct(column)");
    return eddy_accept(parser, "*") ? eddy_reduce(parser, mark, EDDY_AST_STAR, NULL) : eddy_parse_aliased(parser);
}

static struct eddy_ast *parse_condition(struct eddy_parser *parser)
{
    unsigned outer = parser->context;
    parser->context |= EDDY_IN_CONDITION;
    struct eddy_ast *condition = eddy_parse_expression(parser);
    parser->context = outer;
    return condition;
}

static struct eddy_ast *parse_ordering(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    eddy_push(parser, eddy_parse_expression(parser));
    bool descending = eddy_continues(parser, parser->next) && eddy_accept_word(parser, "desc");
    if (!descending && eddy_continues(parser, parser->next))
        eddy_accept_word(parser, "asc");
    struct eddy_ast *ordering = eddy_reduce(parser, mark, EDDY_AST_ORDERING, NULL);
    ordering->flags = descending ? EDDY_AST_IS_DESCENDING : 0;
    return ordering;
}

/* A LIST of what `parse` reads between commas, or an empty one if the clause is not `present`. */
static struct eddy_ast *parse_list(struct eddy_parser *parser, bool present,
                                   struct eddy_ast *(*parse)(struct eddy_parser *))
{
    struct eddy_mark mark = eddy_mark(parser);
    for (bool more = present; more; more = eddy_accept(parser, ","))
        eddy_push(parser, parse(parser));
    return eddy_reduce(parser, mark, EDDY_AST_LIST, NULL);
}

static struct eddy_ast *parse_single(struct eddy_parser *parser, bool present,
                                     struct eddy_ast *(*parse)(struct eddy_parser *))
{
    struct eddy_mark mark = eddy_mark(parser);
    if (present)
        eddy_push(parser, parse(parser));
    return eddy_reduce(parser, mark, EDDY_AST_LIST, NULL);
}

static void refuse_left_out(struct eddy_parser *parser)
{
    const struct eddy_token *token = parser->next;
    if (at_clause(parser, "pivot", "by") || at_clause(parser, "cgroup", "by"))
        eddy_parse_fail(parser, "'%s by' is not supported", token->text);
    if (eddy_token_is_word(token, "union") && (eddy_continues(parser, token) || token[1].kind == EDDY_TOKEN_NAME))
        eddy_parse_fail(parser, "SQL 'union' is not supported; use unionAll(a, b)");
}

static struct eddy_ast *parse_source(struct eddy_parser *parser)
{
    eddy_parse_descend(parser);
    struct eddy_ast *source = eddy_parse_postfix(parser);
    parser->depth--;
    /* from a x left semi join b */
    for (size_t ahead = 0; ahead < 5 && eddy_peek(parser, ahead)->kind == EDDY_TOKEN_NAME; ahead++) {
        const struct eddy_token *word = eddy_peek(parser, ahead);
        if (eddy_is_keyword(word) && !eddy_token_is_word(word, "as"))
            break;
        if (!eddy_continues(parser, word) && !eddy_token_among(word, " left right inner full cross "))
            break;
        if (eddy_token_is_word(word, "join")) {
            parser->next += ahead;
            return eddy_parse_fail(parser, "SQL joins ('join') are not supported; use a join engine");
        }
    }
    return source;
}

/* The count after top is one token, or in parentheses: the items follow with no comma. */
static struct eddy_ast *parse_top(struct eddy_parser *parser)
{
    if (parser->next->kind == EDDY_TOKEN_LITERAL)
        return eddy_parse_literal(parser);
    if (!eddy_accept(parser, "("))
        return eddy_parse_name(parser);
    struct eddy_ast *count = eddy_parse_expression(parser);
    eddy_expect(parser, ")");
    return count;
}

struct eddy_ast *eddy_parse_query(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    unsigned outer = parser->context;
    parser->context &= ~(unsigned)(EDDY_IN_CONDITION | EDDY_IN_FIRST_BRANCH | EDDY_IN_ARGUMENTS);
    bool among_columns = parser->among_columns;
    parser->among_columns = true;
    bool is_exec = eddy_token_is_word(eddy_take(parser), "exec");
    const struct eddy_token *count = eddy_peek(parser, 1);
    bool has_top =
        eddy_token_is_word(parser->next, "top") && eddy_starts_operand(count) && !eddy_token_among(count, " - [ ");
    struct eddy_ast *limit = parse_single(parser, has_top && eddy_take(parser), parse_top);
    eddy_push(parser, parse_list(parser, true, parse_item));
    eddy_expect(parser, "from");
    eddy_push(parser, parse_single(parser, true, parse_source));
    eddy_push(parser, parse_list(parser, accept_clause(parser, "where", NULL), parse_condition));
    bool grouped = accept_clause(parser, "group", "by");
    eddy_push(parser, parse_list(parser, grouped, eddy_parse_aliased));
    bool has_context = !grouped && accept_clause(parser, "context", "by");
    eddy_push(parser, parse_list(parser, has_context, eddy_parse_aliased));
    eddy_push(parser, parse_list(parser, has_context && accept_clause(parser, "csort", NULL), parse_ordering));
    eddy_push(parser, parse_list(parser, accept_clause(parser, "having", NULL), parse_condition));
    eddy_push(parser, parse_list(parser, accept_clause(parser, "order", "by"), parse_ordering));
    if (has_top && at_clause(parser, "limit", NULL))
        eddy_parse_fail(parser, "a query has 'top' or 'limit', not both");
    eddy_push(parser, accept_clause(parser, "limit", NULL) ? parse_single(parser, true, eddy_parse_expression) : limit);
    if (eddy_at(parser, ",") && parser->next[1].kind == EDDY_TOKEN_LITERAL && !(outer & EDDY_IN_BRACKETS))
        eddy_parse_fail(parser, "a query cannot end in ', n': 'limit' takes a count and no offset");
    refuse_left_out(parser);
    parser->context = outer;
    parser->among_columns = among_columns;
    struct eddy_ast *query = eddy_reduce(parser, mark, EDDY_AST_QUERY, NULL);
    query->flags = is_exec ? EDDY_AST_IS_EXEC : 0;
    return query;
}

static struct eddy_ast *parse_column(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    return eddy_reduce(parser, mark, EDDY_AST_NAME, eddy_expect_name(parser, "a column's name", true));
}

/* Whether the table is a name with a list of columns, rather than a call. */
static bool at_named_columns(const struct eddy_parser *parser)
{
    size_t ahead = 1;
    if (!eddy_token_is(eddy_peek(parser, ahead), "("))
        return false;
    do
        ahead += 2;
    while (eddy_peek(parser, ahead - 1)->kind == EDDY_TOKEN_NAME && eddy_token_is(eddy_peek(parser, ahead), ","));
    bool is_call = eddy_token_among(parser->next, " objByName getStreamEngine getLeftStream getRightStream ");
    return !is_call && eddy_peek(parser, ahead - 1)->kind == EDDY_TOKEN_NAME &&
           eddy_token_is(eddy_peek(parser, ahead), ")");
}

struct eddy_ast *eddy_parse_insert(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    parser->next += 2;
    bool named = at_named_columns(parser);
    eddy_push(parser, named ? eddy_parse_name(parser) : eddy_parse_postfix(parser));
    eddy_push(parser, parse_list(parser, named && eddy_take(parser), parse_column));
    if (named)
        eddy_expect(parser, ")");
    eddy_expect(parser, "values");
    do {
        struct eddy_mark row = eddy_mark(parser);
        eddy_expect(parser, "(");
        eddy_parse_slots(parser, ")", false);
        eddy_push(parser, eddy_reduce(parser, row, EDDY_AST_LIST, NULL));
    } while (eddy_accept(parser, ","));
    return eddy_reduce(parser, mark, EDDY_AST_INSERT, NULL);
}

static struct eddy_ast *parse_setting(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    const char *name = eddy_expect_name(parser, "a column's name", true);
    eddy_expect(parser, "=");
    eddy_push(parser, eddy_parse_expression(parser));
    return eddy_reduce(parser, mark, EDDY_AST_NAMED, name);
}

static struct eddy_ast *finish_change(struct eddy_parser *parser, struct eddy_mark mark, enum eddy_ast_kind kind)
{
    parser->among_columns = true;
    eddy_push(parser, parse_list(parser, accept_clause(parser, "where", NULL), parse_condition));
    parser->among_columns = false;
    if (at_clause(parser, "context", "by"))
        eddy_parse_fail(parser, "'context by' is not supported in update or delete; use select");
    return eddy_reduce(parser, mark, kind, NULL);
}

struct eddy_ast *eddy_parse_update(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    eddy_take(parser);
    eddy_push(parser, eddy_parse_postfix(parser));
    eddy_expect(parser, "set");
    parser->among_columns = true;
    eddy_push(parser, parse_list(parser, true, parse_setting));
    return finish_change(parser, mark, EDDY_AST_UPDATE);
}

struct eddy_ast *eddy_parse_delete(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    parser->next += 2;
    eddy_push(parser, eddy_parse_postfix(parser));
    return finish_change(parser, mark, EDDY_AST_DELETE);
}
