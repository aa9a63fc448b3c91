/* Statements and function definitions. */
#include "script/syntax/parser.h"

static struct eddy_ast *parse_statement(struct eddy_parser *parser);

static bool at_statement_end(const struct eddy_parser *parser)
{
    const struct eddy_token *token = parser->next;
    return token->kind == EDDY_TOKEN_END || token->starts_line || eddy_token_among(token, " ; } else ") ||
           eddy_token_is(token - 1, "}");
}

void eddy_parse_statements(struct eddy_parser *parser)
{
    while (parser->next->kind != EDDY_TOKEN_END && !eddy_at(parser, "}")) {
        if (eddy_accept(parser, ";"))
            continue;
        const struct eddy_token *first = parser->next;
        eddy_push(parser, parse_statement(parser));
        if (parser->next == first) /* a pair may leave out its first end, so ':' reads as an empty operand */
            eddy_parse_expected(parser, "a statement");
        else if (!at_statement_end(parser))
            eddy_parse_expected(parser, "the end of the statement");
    }
}

static struct eddy_ast *parse_block(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    unsigned outer = parser->context;
    parser->context = 0;
    parser->blocks++;
    eddy_expect(parser, "{");
    eddy_parse_statements(parser);
    eddy_expect(parser, "}");
    parser->blocks--;
    parser->context = outer;
    return eddy_reduce(parser, mark, EDDY_AST_BLOCK, NULL);
}

/* e, or e1, e2 as a tuple. */
static struct eddy_ast *parse_several(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    struct eddy_ast *first = eddy_parse_aliased(parser);
    if (!eddy_at(parser, ",") || parser->next->starts_line)
        return first;
    eddy_push(parser, first);
    while (eddy_accept(parser, ","))
        eddy_push(parser, eddy_parse_aliased(parser));
    return eddy_reduce(parser, mark, EDDY_AST_TUPLE, NULL);
}

static struct eddy_ast *parse_parameter(struct eddy_parser *parser, struct eddy_mark first)
{
    struct eddy_mark mark = eddy_mark(parser);
    bool is_mutable = eddy_at(parser, "mutable") && eddy_peek(parser, 1)->kind == EDDY_TOKEN_NAME && eddy_take(parser);
    for (size_t at = first.pending; at < parser->pending.length; at += sizeof(void *))
        if (eddy_at(parser, (*(const struct eddy_ast **)(parser->pending.data + at))->name))
            eddy_parse_fail(parser, "there are two parameters named '%s'", parser->next->text);
    const char *name = eddy_expect_name(parser, "a parameter's name", false);
    if (eddy_accept(parser, "="))
        eddy_push(parser, eddy_parse_expression(parser));
    struct eddy_ast *parameter = eddy_reduce(parser, mark, EDDY_AST_PARAMETER, name);
    parameter->flags = is_mutable ? EDDY_AST_IS_MUTABLE : 0;
    return parameter;
}

static void parse_parameters(struct eddy_parser *parser)
{
    struct eddy_mark first = eddy_mark(parser);
    unsigned outer = parser->context;
    parser->context = EDDY_IN_BRACKETS;
    eddy_expect(parser, "(");
    for (size_t count = 0; count == 0 ? !eddy_at(parser, ")") : eddy_accept(parser, ","); count++) {
        if (count == EDDY_MAX_PARAMETERS)
            eddy_parse_fail(parser, "a function has at most %d parameters", EDDY_MAX_PARAMETERS);
        eddy_push(parser, parse_parameter(parser, first));
    }
    parser->context = outer;
    if (!eddy_accept(parser, ")"))
        eddy_parse_expected(parser, "',' or ')'");
}

/* Reads the body, after the parameters were pushed behind a place for it. */
static struct eddy_ast *finish_function(struct eddy_parser *parser, struct eddy_mark mark, const char *name,
                                        bool is_short)
{
    unsigned outer_loops = parser->loops;
    parser->loops = 0;
    parser->functions++;
    bool among_columns = parser->among_columns;
    parser->among_columns = false;
    struct eddy_mark start = eddy_mark(parser);
    struct eddy_ast *body;
    if (is_short) {
        eddy_push(parser, eddy_parse_expression(parser));
        eddy_push(parser, eddy_reduce(parser, start, EDDY_AST_RETURN, NULL));
        body = eddy_reduce(parser, start, EDDY_AST_BLOCK, NULL);
    } else {
        body = parse_block(parser);
    }
    parser->loops = outer_loops;
    parser->functions--;
    parser->among_columns = among_columns;
    *(struct eddy_ast **)(parser->pending.data + mark.pending) = body;
    return eddy_reduce(parser, mark, EDDY_AST_FUNCTION, name);
}

struct eddy_ast *eddy_parse_function(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    bool is_aggregate = eddy_token_is(eddy_take(parser), "defg");
    const char *name = parser->next->kind == EDDY_TOKEN_NAME ? eddy_take(parser)->text : NULL;
    eddy_push(parser, NULL);
    parse_parameters(parser);
    struct eddy_ast *function = finish_function(parser, mark, name, eddy_accept(parser, ":"));
    function->flags = (is_aggregate ? EDDY_AST_IS_AGGREGATE : 0) | (name && parser->functions ? EDDY_AST_IS_LOCAL : 0);
    return function;
}

struct eddy_ast *eddy_parse_arrow_function(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    eddy_push(parser, NULL);
    if (eddy_at(parser, "("))
        parse_parameters(parser);
    else
        eddy_push(parser, parse_parameter(parser, eddy_mark(parser)));
    eddy_expect(parser, "->");
    return finish_function(parser, mark, NULL, !eddy_at(parser, "{"));
}

static struct eddy_ast *parse_annotated(struct eddy_parser *parser)
{
    unsigned flags = 0;
    while (eddy_accept(parser, "@")) {
        if (eddy_accept(parser, "state"))
            flags |= EDDY_AST_IS_STATE;
        else if (!eddy_accept(parser, "jit"))
            return eddy_parse_expected(parser, "'state' or 'jit' after '@'");
    }
    if (!eddy_token_among(parser->next, " def defg "))
        return eddy_parse_expected(parser, "'def'");
    struct eddy_ast *function = eddy_parse_function(parser);
    function->flags |= flags;
    return function;
}

/* The rest of a parenthesis whose '(' was taken. */
static void parse_condition(struct eddy_parser *parser)
{
    unsigned outer = parser->context;
    parser->context = EDDY_IN_BRACKETS;
    eddy_push(parser, eddy_parse_expression(parser));
    parser->context = outer;
    eddy_expect(parser, ")");
}

static void parse_body(struct eddy_parser *parser, bool of_loop)
{
    parser->loops += of_loop;
    parser->blocks++;
    eddy_push(parser, parse_statement(parser));
    parser->blocks--;
    parser->loops -= of_loop;
}

/* Each of these reads what follows its keyword, pushes the children, and gives the node's name if it has one. */

static const char *parse_if(struct eddy_parser *parser)
{
    eddy_expect(parser, "(");
    parse_condition(parser);
    parse_body(parser, false);
    if (eddy_at(parser, ";") && eddy_token_is(eddy_peek(parser, 1), "else"))
        eddy_take(parser);
    if (eddy_accept(parser, "else"))
        parse_body(parser, false);
    return NULL;
}

static const char *parse_for(struct eddy_parser *parser)
{
    eddy_expect(parser, "(");
    const char *name = eddy_expect_name(parser, "the loop's variable", false);
    eddy_expect(parser, "in");
    parse_condition(parser);
    parse_body(parser, true);
    return name;
}

static const char *parse_do(struct eddy_parser *parser)
{
    parse_body(parser, true);
    eddy_expect(parser, "while");
    eddy_expect(parser, "(");
    parse_condition(parser);
    return NULL;
}

static const char *parse_jump(struct eddy_parser *parser)
{
    if (parser->loops == 0) {
        parser->next--;
        eddy_parse_fail(parser, "'%s' is outside a loop", parser->next->text);
    }
    return NULL;
}

static const char *parse_return(struct eddy_parser *parser)
{
    if (!at_statement_end(parser))
        eddy_push(parser, parse_several(parser));
    return NULL;
}

static const char *parse_try(struct eddy_parser *parser)
{
    eddy_push(parser, parse_block(parser));
    eddy_expect(parser, "catch");
    eddy_expect(parser, "(");
    const char *name = eddy_expect_name(parser, "a name for the error", false);
    eddy_expect(parser, ")");
    eddy_push(parser, parse_block(parser));
    return name;
}

static const char *parse_throw(struct eddy_parser *parser)
{
    eddy_push(parser, eddy_parse_expression(parser));
    return NULL;
}

static const char *parse_share(struct eddy_parser *parser)
{
    eddy_push(parser, eddy_parse_expression(parser));
    eddy_expect(parser, "as");
    return eddy_expect_name(parser, "a name after 'as'", true);
}

static const char *parse_module_name(struct eddy_parser *parser)
{
    const struct eddy_ast *name = eddy_parse_name(parser);
    if (!name->module || !*name->module)
        return name->name;
    size_t size = strlen(name->module) + strlen(name->name) + 3;
    char *whole = eddy_arena_alloc(&parser->source->nodes, size);
    snprintf(whole, size, "%s::%s", name->module, name->name);
    return whole;
}

static const char *parse_module(struct eddy_parser *parser)
{
    if (parser->source->module || parser->blocks > 0)
        eddy_parse_fail(parser, "a file declares one module, at its top level");
    return parser->source->module = parse_module_name(parser);
}

static const char *parse_timer(struct eddy_parser *parser)
{
    if (eddy_accept(parser, "(")) { /* timer(n) s runs s n times */
        struct eddy_mark mark = eddy_mark(parser);
        struct eddy_ast *zero = eddy_reduce(parser, mark, EDDY_AST_LITERAL, NULL);
        zero->type = EDDY_INT;
        eddy_push(parser, eddy_operator_node(parser, mark.start, "pair", ":", zero, eddy_parse_expression(parser)));
        eddy_expect(parser, ")");
        parse_body(parser, false);
        eddy_push(parser, eddy_reduce(parser, mark, EDDY_AST_FOR, "_"));
    } else {
        parse_body(parser, false);
    }
    return NULL;
}

static const char *parse_go(struct eddy_parser *parser)
{
    if (parser->blocks > 0) {
        parser->next--;
        eddy_parse_fail(parser, "'go' may only stand at the top level");
    }
    return NULL;
}

static const struct keyword {
    const char *text;
    const char *(*parse)(struct eddy_parser *parser);
    enum eddy_ast_kind kind;
    bool reserved; /* the others may name a variable */
} keywords[] = {
    {"if", parse_if, EDDY_AST_IF, true},
    {"for", parse_for, EDDY_AST_FOR, true},
    {"do", parse_do, EDDY_AST_DO, true},
    {"break", parse_jump, EDDY_AST_BREAK, true},
    {"continue", parse_jump, EDDY_AST_CONTINUE, true},
    {"return", parse_return, EDDY_AST_RETURN, true},
    {"try", parse_try, EDDY_AST_TRY, true},
    {"throw", parse_throw, EDDY_AST_THROW, true},
    {"share", parse_share, EDDY_AST_SHARE, false},
    {"module", parse_module, EDDY_AST_MODULE, false},
    {"use", parse_module_name, EDDY_AST_USE, false},
    {"timer", parse_timer, EDDY_AST_TIMER, false},
    {"go", parse_go, EDDY_AST_BLOCK, false},
};

/* share(t, "name"), as against share (select ...) as name. */
static bool at_share_call(const struct eddy_parser *parser)
{
    if (!eddy_at(parser, "share") || !eddy_token_is(parser->next + 1, "("))
        return false;
    const struct eddy_token *token = parser->next + 2;
    for (int open = 1; open > 0 && token < parser->last; token++)
        open += eddy_token_is(token, "(") - eddy_token_is(token, ")");
    return !eddy_token_is_word(token, "as") && !eddy_token_is(token, ".");
}

static const struct keyword *keyword_at(const struct eddy_parser *parser)
{
    for (size_t i = 0; i < EDDY_COUNT(keywords); i++) {
        if (!eddy_at(parser, keywords[i].text))
            continue;
        bool is_variable = eddy_token_among(parser->next + 1, " = += -= *= /= \\= , . ") || at_share_call(parser);
        return keywords[i].reserved || !is_variable ? &keywords[i] : NULL;
    }
    return NULL;
}

static bool is_target(const struct eddy_ast *node, bool several)
{
    for (size_t i = 0; several && node->kind == EDDY_AST_TUPLE && i < node->count; i++)
        if (!is_target(node->children[i], false))
            return false;
    return (node->kind == EDDY_AST_NAME && !node->module) || node->kind == EDDY_AST_INDEX ||
           node->kind == EDDY_AST_MEMBER || (several && node->kind == EDDY_AST_TUPLE);
}

static struct eddy_ast *parse_assignment(struct eddy_parser *parser)
{
    static const char *const signs[] = {"+", "-", "*", "/", "\\"};
    struct eddy_mark mark = eddy_mark(parser);
    struct eddy_ast *target = parse_several(parser);
    if (parser->next->starts_line || !eddy_token_among(parser->next, " = += -= *= /= \\= "))
        return target;
    bool compound = !eddy_at(parser, "=");
    if (!is_target(target, !compound))
        return eddy_parse_fail(parser, "only a variable, an element or a column can stand before '%s'",
                               parser->next->text);
    char first = eddy_take(parser)->text[0];
    struct eddy_ast *value = parse_several(parser);
    for (size_t i = 0; i < EDDY_COUNT(signs); i++) {
        struct eddy_token sign = {.kind = EDDY_TOKEN_SIGN, .text = signs[i]};
        if (signs[i][0] == first)
            value = eddy_operator_node(parser, mark.start, eddy_sign_function(&sign), signs[i], target, value);
    }
    eddy_push(parser, target);
    eddy_push(parser, value);
    struct eddy_ast *assignment = eddy_reduce(parser, mark, EDDY_AST_ASSIGN, NULL);
    assignment->flags = compound ? EDDY_AST_IS_COMPOUND : 0;
    return assignment;
}

static struct eddy_ast *parse_other(struct eddy_parser *parser)
{
    const struct eddy_token *token = parser->next, *after = eddy_peek(parser, 1);
    bool before_name = after->kind == EDDY_TOKEN_NAME && !after->starts_line && !eddy_sign_function(after);
    if (eddy_at(parser, "{"))
        return parse_block(parser);
    if (eddy_at(parser, "@") || (eddy_token_among(token, " def defg ") && before_name))
        return parse_annotated(parser);
    if (eddy_token_is_word(token, "insert") && eddy_token_is_word(after, "into"))
        return eddy_parse_insert(parser);
    if (eddy_token_is_word(token, "update") && before_name)
        return eddy_parse_update(parser);
    if (eddy_token_is_word(token, "delete") && eddy_token_is_word(after, "from"))
        return eddy_parse_delete(parser);
    if (eddy_at(parser, "while"))
        return eddy_parse_fail(parser, "there is no plain 'while'; write do { ... } while (condition)");
    if (before_name && eddy_at(parser, "class"))
        return eddy_parse_fail(parser, "classes ('class') and CEP monitors are not supported");
    if (before_name && eddy_token_among(token, " with create alter drop "))
        return eddy_parse_fail(parser, "SQL '%s' is not supported", token->text);
    return parse_assignment(parser);
}

static struct eddy_ast *parse_statement(struct eddy_parser *parser)
{
    eddy_parse_descend(parser);
    struct eddy_mark mark = eddy_mark(parser);
    const struct keyword *keyword = keyword_at(parser);
    struct eddy_ast *statement;
    if (keyword) {
        eddy_take(parser);
        statement = eddy_reduce(parser, mark, keyword->kind, keyword->parse(parser));
    } else {
        statement = parse_other(parser);
    }
    parser->depth--;
    return statement;
}
