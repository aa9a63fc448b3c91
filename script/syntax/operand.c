/* Literals, names, brackets and metacode, and the calls, indexes and members that follow them. */
#include "base/calendar.h"
#include "script/syntax/parser.h"

#include <ctype.h>

static bool can_negate(eddy_type type)
{
    return (eddy_type_is_numeric(type) && type != EDDY_BOOL) || type == EDDY_DURATION;
}

static eddy_cell negate(eddy_type type, eddy_cell cell)
{
    if (eddy_cell_is_null(type, cell))
        return cell;
    if (type == EDDY_DURATION)
        return (eddy_cell){.i = eddy_duration(-eddy_duration_amount(cell.i), eddy_duration_unit(cell.i))};
    if (eddy_type_lane(type) == EDDY_LANE_FLOAT)
        return (eddy_cell){.f = -cell.f};
    return eddy_type_lane(type) == EDDY_LANE_DECIMAL ? (eddy_cell){.d = -cell.d} : (eddy_cell){.i = -cell.i};
}

struct eddy_ast *eddy_parse_literal(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    bool negative = eddy_accept(parser, "-");
    if (parser->next->kind != EDDY_TOKEN_LITERAL || (negative && !can_negate(parser->next->type)))
        return eddy_parse_expected(parser, "a number");
    const struct eddy_token *token = eddy_take(parser);
    struct eddy_ast *literal = eddy_reduce(parser, mark, EDDY_AST_LITERAL, NULL);
    literal->type = token->type;
    literal->cell = negative ? negate(token->type, token->cell) : token->cell;
    return literal;
}

static bool at_next_element(const struct eddy_parser *parser)
{
    const struct eddy_token *token = parser->next, *after = eddy_peek(parser, 1);
    if (token->starts_line)
        return false;
    return token->kind == EDDY_TOKEN_LITERAL ||
           (eddy_token_is(token, "-") && token->spaced && !after->spaced && after->kind == EDDY_TOKEN_LITERAL &&
            can_negate(after->type) && isdigit((unsigned char)parser->source->text[after->start]));
}

static struct eddy_ast *parse_literals(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    struct eddy_ast *first = eddy_parse_literal(parser);
    if (!at_next_element(parser))
        return first;
    eddy_push(parser, first);
    while (at_next_element(parser))
        eddy_push(parser, eddy_parse_literal(parser));
    struct eddy_ast *list = eddy_reduce(parser, mark, EDDY_AST_LIST, NULL);
    list->flags |= EDDY_AST_IS_SPACED;
    return list;
}

/* Whether the token is a type's name in capitals. A decimal's is read without its scale. */
static bool names_type(const struct eddy_token *token, eddy_type *type)
{
    char scaled[16];
    if (token->kind != EDDY_TOKEN_NAME ||
        strspn(token->text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ123468") != strlen(token->text) ||
        strlen(token->text) > sizeof scaled)
        return false;
    snprintf(scaled, sizeof scaled, "%.11s(0)", token->text);
    return eddy_type_parse(token->text, strlen(token->text), type) || eddy_type_parse(scaled, strlen(scaled), type);
}

/* A column may be named DATE or SYMBOL. Where one could stand, such a word is a name, which means the type only if no
 * column has it; after $, ==, or the first argument of a call, it is always the type. */
static bool may_name_column(const struct eddy_parser *parser, eddy_type type)
{
    const struct eddy_token *token = parser->next;
    if (!parser->among_columns || !(eddy_type_is_temporal(type) || type == EDDY_SYMBOL) ||
        (eddy_token_is(token + 1, "[") && !token[1].spaced) || eddy_token_among(token - 1, " $ == = != <> "))
        return false;
    if (eddy_token_is(token - 1, "("))
        return !eddy_token_among(token - 2, " array dict ");
    return !(eddy_token_is(token - 1, ",") && parser->context & EDDY_IN_ARGUMENTS);
}

static struct eddy_ast *parse_type(struct eddy_parser *parser, eddy_type type)
{
    struct eddy_mark mark = eddy_mark(parser);
    const char *name = eddy_take(parser)->text;
    if (eddy_type_family(type) == EDDY_FAMILY_DECIMAL && eddy_accept(parser, "(")) {
        const struct eddy_token *scale = parser->next;
        if (scale->type != EDDY_INT || scale->cell.i < 0 || scale->cell.i > 38 ||
            !eddy_type_is_column(EDDY_SCALED(type, scale->cell.i)))
            return eddy_parse_expected(parser, "a scale that fits the decimal type");
        type = EDDY_SCALED(type, eddy_take(parser)->cell.i);
        eddy_expect(parser, ")");
    }
    if (eddy_at(parser, "[") && !parser->next->spaced) {
        if (!eddy_type_is_column(EDDY_ARRAY(type)))
            return eddy_parse_fail(parser, "there are no array vectors of %s", name);
        eddy_take(parser);
        bool is_inline =
            parser->next->type == EDDY_INT && parser->next->cell.i > 0 && parser->next->cell.i <= INT16_MAX;
        type = EDDY_INLINE_ARRAY(type, is_inline ? eddy_take(parser)->cell.i : 0);
        eddy_expect(parser, "]");
    }
    struct eddy_ast *literal = eddy_reduce(parser, mark, EDDY_AST_LITERAL, NULL);
    literal->type = EDDY_INT;
    literal->cell.i = type;
    return literal;
}

struct eddy_ast *eddy_parse_name(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    const char *module = eddy_accept(parser, "::") ? "" : NULL, *name = eddy_expect_name(parser, "a name", false);
    while (eddy_at(parser, "::") && !parser->next->spaced) {
        eddy_take(parser);
        size_t size = (module ? strlen(module) : 0) + strlen(name) + 3;
        if (size > 256)
            return eddy_parse_fail(parser, "the module's name is too long");
        char *longer = eddy_arena_alloc(&parser->source->nodes, size);
        snprintf(longer, size, "%s%s%s", module ? module : "", module && *module ? "::" : "", name);
        module = longer;
        name = eddy_expect_name(parser, "a name", false);
    }
    struct eddy_ast *node = eddy_reduce(parser, mark, EDDY_AST_NAME, name);
    node->module = module;
    return node;
}

static struct eddy_ast *parse_slot(struct eddy_parser *parser, const char *close, bool is_argument, bool is_first)
{
    struct eddy_mark mark = eddy_mark(parser);
    const struct eddy_token *after = eddy_peek(parser, 1);
    if (eddy_at(parser, ",") || eddy_at(parser, close))
        return eddy_reduce(parser, mark, EDDY_AST_GAP, NULL);
    if (is_first && eddy_at(parser, "*") && eddy_token_is(after, ")") && eddy_take(parser))
        return eddy_reduce(parser, mark, EDDY_AST_STAR, NULL);
    if (!eddy_at(parser, ":") && (eddy_token_is(after, ",") || eddy_token_is(after, close)) &&
        eddy_sign_function(parser->next)) {
        struct eddy_ast *name = eddy_reduce(parser, mark, EDDY_AST_NAME, eddy_sign_function(eddy_take(parser)));
        name->module = "";
        return name;
    }
    if (!is_argument || parser->next->kind != EDDY_TOKEN_NAME || !eddy_token_is(after, "="))
        return eddy_parse_aliased(parser);
    const char *name = eddy_take(parser)->text;
    eddy_take(parser);
    if (eddy_at(parser, ",") || eddy_at(parser, close))
        return eddy_parse_expected(parser, "the argument's value");
    eddy_push(parser, parse_slot(parser, close, false, false));
    return eddy_reduce(parser, mark, EDDY_AST_NAMED, name);
}

void eddy_parse_slots(struct eddy_parser *parser, const char *close, bool are_arguments)
{
    unsigned outer = parser->context;
    /* A group in a where clause is still a condition. */
    parser->context = EDDY_IN_BRACKETS | (are_arguments ? EDDY_IN_ARGUMENTS : outer & EDDY_IN_CONDITION);
    eddy_parse_descend(parser);
    for (bool first = true; first ? !eddy_at(parser, close) : eddy_accept(parser, ","); first = false)
        eddy_push(parser, parse_slot(parser, close, are_arguments, first && are_arguments));
    parser->depth--;
    parser->context = outer;
    if (!eddy_accept(parser, close))
        eddy_parse_expected(parser, *close == ')' ? "',' or ')'" : *close == ']' ? "',' or ']'" : "',' or '}'");
}

static struct eddy_ast *parse_parentheses(struct eddy_parser *parser)
{
    size_t after_names = 1;
    while (eddy_peek(parser, after_names)->kind == EDDY_TOKEN_NAME ||
           eddy_token_is(eddy_peek(parser, after_names), ","))
        after_names++;
    if (eddy_token_is(eddy_peek(parser, after_names), ")") && eddy_token_is(eddy_peek(parser, after_names + 1), "->"))
        return eddy_parse_arrow_function(parser);
    struct eddy_mark mark = eddy_mark(parser);
    eddy_take(parser);
    eddy_parse_slots(parser, ")", false);
    struct eddy_ast *tuple = eddy_reduce(parser, mark, EDDY_AST_TUPLE, NULL);
    if (tuple->count != 1)
        return tuple;
    struct eddy_ast *inner = (struct eddy_ast *)tuple->children[0];
    inner->flags |= EDDY_AST_IS_GROUPED;
    return inner;
}

static struct eddy_ast *parse_code(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    if (eddy_at(parser, "<-")) { /* <-x> */
        parser->next->text = "-";
        parser->next->start++;
    } else {
        eddy_take(parser);
    }
    unsigned outer = parser->context;
    parser->context = EDDY_IN_BRACKETS | EDDY_IN_CODE | EDDY_IN_CONDITION;
    bool among_columns = parser->among_columns;
    parser->among_columns = true;
    eddy_push(parser, eddy_parse_aliased(parser));
    parser->among_columns = among_columns;
    parser->context = outer;
    eddy_expect(parser, ">");
    return eddy_reduce(parser, mark, EDDY_AST_CODE, NULL);
}

static struct eddy_ast *parse_word(struct eddy_parser *parser)
{
    const struct eddy_token *token = parser->next, *after = token + 1;
    eddy_type type;
    if ((eddy_token_is_word(token, "select") || eddy_token_is_word(token, "exec")) &&
        !eddy_token_among(after, " = , ) . "))
        return eddy_parse_query(parser);
    if (eddy_token_among(token, " def defg "))
        return eddy_parse_function(parser);
    if (eddy_token_is(after, "->"))
        return eddy_parse_arrow_function(parser);
    if (names_type(token, &type) && !may_name_column(parser, type))
        return parse_type(parser, type);
    if (eddy_token_is_word(token, "case") && eddy_token_is_word(after, "when"))
        return eddy_parse_fail(parser, "'case when' is not supported; use iif");
    if (eddy_token_among(token, " INT128 UUID IPADDR COMPLEX POINT "))
        return eddy_parse_fail(parser, "the type %s is not supported", token->text);
    if (eddy_token_among(token, " if else for do while try catch return throw break continue as from where "))
        return eddy_parse_expected(parser, "a value");
    if (eddy_token_is(token, "_") && after->type == EDDY_STRING && !after->spaced) { /* _"a column's name" */
        struct eddy_mark mark = eddy_mark(parser);
        eddy_take(parser);
        return eddy_reduce(parser, mark, EDDY_AST_NAME, eddy_take(parser)->cell.s.data);
    }
    return eddy_parse_name(parser);
}

/* {name: value, "name": value} is dict([names], (values)). */
static struct eddy_ast *parse_dictionary(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    struct eddy_buffer names = {0};
    unsigned outer = parser->context;
    parser->context = EDDY_IN_BRACKETS;
    for (eddy_take(parser); names.length == 0 || (eddy_accept(parser, ",") && !eddy_at(parser, "}"));) {
        struct eddy_mark start = eddy_mark(parser);
        const char *text = eddy_expect_name(parser, "a key", true);
        struct eddy_ast *name = eddy_reduce(parser, start, EDDY_AST_LITERAL, NULL);
        name->type = EDDY_STRING;
        name->cell.s = (eddy_span){text, strlen(text)};
        eddy_buffer_append(&names, &name, sizeof name);
        eddy_expect(parser, ":");
        eddy_push(parser, eddy_parse_expression(parser));
    }
    parser->context = outer;
    eddy_expect(parser, "}");
    struct eddy_ast *values = eddy_reduce(parser, mark, EDDY_AST_TUPLE, NULL);
    eddy_buffer_append(&parser->pending, names.data, names.length);
    eddy_buffer_free(&names);
    return eddy_operator_node(parser, mark.start, "dict", NULL, eddy_reduce(parser, mark, EDDY_AST_LIST, NULL), values);
}

static struct eddy_ast *parse_primary(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    if (parser->next->kind == EDDY_TOKEN_LITERAL || eddy_at(parser, "-"))
        return parse_literals(parser);
    if (parser->next->kind == EDDY_TOKEN_NAME)
        return parse_word(parser);
    if (eddy_at(parser, "::"))
        return eddy_parse_name(parser);
    if (eddy_at(parser, "("))
        return parse_parentheses(parser);
    if (eddy_at(parser, "<") || eddy_at(parser, "<-"))
        return parse_code(parser);
    if (eddy_at(parser, "{"))
        return parse_dictionary(parser);
    if (!eddy_accept(parser, "["))
        return eddy_parse_expected(parser, "a value");
    eddy_parse_slots(parser, "]", false);
    return eddy_reduce(parser, mark, EDDY_AST_LIST, NULL);
}

/* After the dot: x.name, or x.f(a) as f(x, a). */
static struct eddy_ast *parse_member(struct eddy_parser *parser, struct eddy_mark mark, struct eddy_ast *value)
{
    if (parser->next->kind != EDDY_TOKEN_NAME) {
        eddy_push(parser, value);
        return eddy_reduce(parser, mark, EDDY_AST_MEMBER, eddy_expect_name(parser, "a name after '.'", true));
    }
    struct eddy_ast *name = eddy_parse_name(parser);
    if (!eddy_at(parser, "(") || parser->next->starts_line) {
        eddy_push(parser, value);
        return eddy_reduce(parser, mark, EDDY_AST_MEMBER, name->name);
    }
    eddy_take(parser);
    eddy_push(parser, name);
    eddy_push(parser, value);
    eddy_parse_slots(parser, ")", true);
    return eddy_reduce(parser, mark, EDDY_AST_CALL, NULL);
}

struct eddy_ast *eddy_parse_postfix(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    struct eddy_ast *node = parse_primary(parser);
    while (eddy_continues(parser, parser->next) || eddy_at(parser, ".")) {
        bool grouped = node->flags & EDDY_AST_IS_GROUPED;
        bool callable = grouped || (node->kind != EDDY_AST_LITERAL && node->kind != EDDY_AST_LIST &&
                                    node->kind != EDDY_AST_CODE && node->kind != EDDY_AST_QUERY);
        enum eddy_ast_kind kind = eddy_at(parser, "[")   ? EDDY_AST_INDEX
                                  : eddy_at(parser, "(") ? EDDY_AST_CALL
                                                         : EDDY_AST_PARTIAL;
        if (eddy_accept(parser, ".")) {
            node = parse_member(parser, mark, node);
        } else if (kind == EDDY_AST_INDEX || (callable && eddy_token_among(parser->next, " ( { "))) {
            eddy_take(parser);
            eddy_push(parser, node);
            eddy_parse_slots(parser,
                             kind == EDDY_AST_INDEX  ? "]"
                             : kind == EDDY_AST_CALL ? ")"
                                                     : "}",
                             kind != EDDY_AST_INDEX);
            node = eddy_reduce(parser, mark, kind, NULL);
        } else {
            break;
        }
    }
    return node;
}
