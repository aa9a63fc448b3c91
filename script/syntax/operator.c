/* Operators, by precedence climbing. */
#include "script/syntax/parser.h"

#include <sys/param.h>

enum { LEVEL_COMPARISON = 3, LEVEL_FUNCTION = 10, LEVEL_RANGE = 15 };

static const struct binary {
    const char *text, *function;
    int level;
} binaries[] = {
    {":", "pair", 15},         {"..", "seq", 15},   {"*", "mul", 10},    {"/", "div", 10},   {"\\", "ratio", 10},
    {"%", "mod", 10},          {"**", "dot", 10},   {"$", "cast", 10},   {"<-", "join", 10}, {"+", "add", 8},
    {"-", "sub", 8},           {"<<", "lshift", 7}, {">>", "rshift", 7}, {"&", "bitAnd", 6}, {"^", "bitXor", 5},
    {"|", "bitOr", 4},         {"<", "lt", 3},      {"<=", "le", 3},     {">", "gt", 3},     {">=", "ge", 3},
    {"==", "eq", 3},           {"!=", "ne", 3},     {"<>", "ne", 3},     {"in", "in", 3},    {"like", "like", 3},
    {"between", "between", 3}, {"&&", "and", 2},    {"||", "or", 1},
};

/* By its sign, or by its function's name. */
static const struct binary *find_binary(const struct eddy_token *token)
{
    for (size_t i = 0; i < EDDY_COUNT(binaries); i++) {
        const struct binary *binary = &binaries[i];
        bool any_case = binary->level <= 2 || strcmp(binary->text, binary->function) == 0; /* SQL's words */
        if (eddy_token_is(token, binary->text) || eddy_token_is(token, binary->function) ||
            (any_case && eddy_token_is_word(token, binary->function)))
            return binary;
    }
    return NULL;
}

const char *eddy_sign_function(const struct eddy_token *token)
{
    const struct binary *binary = token->kind == EDDY_TOKEN_SIGN ? find_binary(token) : NULL;
    return binary ? binary->function : NULL;
}

bool eddy_is_keyword(const struct eddy_token *token)
{
    static const char *const words[] = {"as",     "from",  "where", "group", "context", "csort", "having", "order",
                                        "limit",  "by",    "asc",   "desc",  "else",    "catch", "while",  "pivot",
                                        "cgroup", "union", "over",  "when",  "then",    "is"};
    for (size_t i = 0; i < EDDY_COUNT(words); i++)
        if (eddy_token_is_word(token, words[i]))
            return true;
    return false;
}

bool eddy_starts_operand(const struct eddy_token *token)
{
    if (token->kind == EDDY_TOKEN_SIGN)
        return eddy_token_among(token, " ( [ - ! :: ");
    return token->kind != EDDY_TOKEN_END && !eddy_is_keyword(token);
}

/* not in, not like, not between */
static bool negates_operator(const struct eddy_token *token)
{
    if (!eddy_token_is_word(token, "not"))
        return false;
    return eddy_token_is_word(token + 1, "in") || eddy_token_is_word(token + 1, "like") ||
           eddy_token_is_word(token + 1, "between");
}

/* Whether a name between two operands is a function written infix, rather than the start of an operand itself. */
static bool is_infix_name(const struct eddy_token *name)
{
    const struct eddy_token *after = name + 1;
    if (find_binary(name) || negates_operator(name))
        return true;
    if (after->starts_line || !eddy_starts_operand(after) || eddy_token_is(after, "::"))
        return false;
    if (after->kind == EDDY_TOKEN_SIGN)
        return after->spaced && !(eddy_token_is(after, "-") && after[1].spaced);
    return after->kind == EDDY_TOKEN_LITERAL || !find_binary(after) || eddy_token_is(after + 1, "(");
}

/* Whether the name at hand is a function that is applied to everything on its right. */
static bool at_prefix_call(const struct eddy_parser *parser)
{
    const struct eddy_token *name = parser->next, *next = eddy_peek(parser, 1);
    if (name->kind != EDDY_TOKEN_NAME || next->starts_line || eddy_token_is_word(name, "select") ||
        eddy_token_is_word(name, "exec"))
        return false;
    if (eddy_token_is(name, "print") || eddy_token_is_word(name, "not"))
        return next->spaced && (eddy_starts_operand(next) || eddy_token_is(next, "<"));
    if (next->kind == EDDY_TOKEN_NAME)
        return !eddy_is_keyword(next) && !is_infix_name(next);
    return next->kind == EDDY_TOKEN_LITERAL;
}

static struct eddy_ast *parse_level(struct eddy_parser *parser, int least);

static struct eddy_ast *parse_conditional(struct eddy_parser *parser, struct eddy_mark mark, struct eddy_ast *condition,
                                          int least)
{
    bool compared = least > 1 && least <= LEVEL_COMPARISON + 1;
    if (!(condition->flags & EDDY_AST_IS_GROUPED) && (compared || (least > 1 && condition->kind == EDDY_AST_LITERAL)))
        return eddy_parse_fail(parser, "the condition before '?' needs parentheses");
    eddy_take(parser);
    eddy_push(parser, condition);
    unsigned outer = parser->context;
    parser->context |= EDDY_IN_FIRST_BRANCH;
    eddy_push(parser, eddy_parse_expression(parser));
    parser->context = outer;
    eddy_expect(parser, ":");
    eddy_push(parser, eddy_parse_expression(parser));
    return eddy_reduce(parser, mark, EDDY_AST_CONDITIONAL, NULL);
}

static struct eddy_ast *null_node(struct eddy_parser *parser)
{
    struct eddy_ast *null = eddy_reduce(parser, eddy_mark(parser), EDDY_AST_LITERAL, NULL);
    null->cell = eddy_cell_null(EDDY_VOID);
    return null;
}

static struct eddy_ast *parse_unary(struct eddy_parser *parser, int least)
{
    struct eddy_mark mark = eddy_mark(parser);
    const struct eddy_token *after = eddy_peek(parser, 1);
    bool minus = eddy_at(parser, "-");
    bool negative_literal = minus && after->kind == EDDY_TOKEN_LITERAL && !after->spaced;
    struct eddy_ast *node;
    eddy_parse_descend(parser);
    if ((minus && !negative_literal) || eddy_at(parser, "!")) {
        const char *text = eddy_take(parser)->text;
        node = eddy_operator_node(parser, mark.start, minus ? "neg" : "not", text, parse_unary(parser, least), NULL);
    } else if (eddy_at(parser, ":") && least <= 1) {
        node = null_node(parser); /* x[:2] */
    } else if (at_prefix_call(parser)) {
        if (eddy_token_is_word(parser->next, "not"))
            parser->next->text = "not";
        if (eddy_token_is_word(parser->next, "case"))
            eddy_parse_fail(parser, "'case when' is not supported; use iif");
        eddy_push(parser, eddy_parse_name(parser));
        eddy_push(parser, eddy_parse_expression(parser));
        node = eddy_reduce(parser, mark, EDDY_AST_CALL, NULL);
    } else {
        node = eddy_parse_postfix(parser);
        if (eddy_at(parser, "?") && eddy_continues(parser, parser->next))
            node = parse_conditional(parser, mark, node, least);
    }
    parser->depth--;
    return node;
}

/* f:E(x), x +:R y */
static bool at_adverb(const struct eddy_parser *parser)
{
    const struct eddy_token *letter = eddy_peek(parser, 1), *after = eddy_peek(parser, 2);
    if (!eddy_at(parser, ":") || letter->spaced || !eddy_token_among(letter, " A C E G H L M O P R T U V X "))
        return false;
    return !after->starts_line &&
           (after->kind == EDDY_TOKEN_LITERAL || eddy_token_is(after, "(") ||
            (after->kind == EDDY_TOKEN_NAME && eddy_starts_operand(after) && !find_binary(after)));
}

static void refuse_adverb(struct eddy_parser *parser)
{
    if (at_adverb(parser))
        eddy_parse_fail(parser, "adverbs (':%s') are not supported; use each, loop, accumulate or reduce",
                        parser->next[1].text);
}

/* The binary operator at hand, if there is one. A function written infix has no `function`. */
static struct binary operator_at(struct eddy_parser *parser)
{
    const struct eddy_token *token = parser->next, *after = eddy_peek(parser, 1);
    const struct binary none = {0};
    if (!eddy_continues(parser, token) || token->kind == EDDY_TOKEN_END || token->kind == EDDY_TOKEN_LITERAL ||
        eddy_token_among(token, " , ) ] ; } "))
        return none;
    if (eddy_token_is(token, "="))
        return parser->context & EDDY_IN_CONDITION ? (struct binary){"==", "eq", LEVEL_COMPARISON} : none;
    if (eddy_token_is(token, ":") && parser->context & EDDY_IN_FIRST_BRANCH)
        return none;
    if (eddy_token_is(token, ">") && parser->context & EDDY_IN_CODE &&
        (after->starts_line || !eddy_starts_operand(after) || eddy_token_is(after, "join")))
        return none;
    if (eddy_token_is_word(token, "is"))
        return (struct binary){"is", "isNull", LEVEL_COMPARISON};
    const struct binary *binary = find_binary(negates_operator(token) ? after : token);
    if (binary)
        return *binary;
    bool infix = token->kind == EDDY_TOKEN_NAME && !token->starts_line && !eddy_is_keyword(token) &&
                 !after->starts_line && (eddy_starts_operand(after) || eddy_token_is(after, ":"));
    return infix ? (struct binary){token->text, NULL, LEVEL_FUNCTION} : none;
}

static struct eddy_ast *parse_right(struct eddy_parser *parser, struct binary binary)
{
    refuse_adverb(parser);
    if (binary.level == LEVEL_RANGE && binary.text[0] == ':' && eddy_token_among(parser->next, " ] ) , "))
        return null_node(parser); /* x[2:] */
    struct eddy_ast *right = parse_level(parser, binary.level + 1);
    bool is_pair = right->operator_text && strcmp(right->operator_text, ":") == 0;
    if (is_pair && strcmp(binary.text, "$") == 0)
        return eddy_parse_fail(parser, "matrices ('$ rows:columns') are not supported; use a table or an array vector");
    if (strcmp(binary.text, "between") == 0 && !is_pair && eddy_accept_word(parser, "and"))
        return eddy_operator_node(parser, right->start, "pair", ":", right, parse_level(parser, binary.level + 1));
    return right;
}

static struct eddy_ast *parse_null_test(struct eddy_parser *parser, struct eddy_mark mark, struct eddy_ast *left)
{
    eddy_take(parser);
    bool negated = eddy_accept_word(parser, "not");
    if (parser->next->kind != EDDY_TOKEN_LITERAL || parser->next->type != EDDY_VOID)
        return eddy_parse_expected(parser, "'null'");
    eddy_take(parser);
    return eddy_operator_node(parser, mark.start, negated ? "isValid" : "isNull", NULL, left, NULL);
}

/* a < b < c is a < b && b < c. Walkers visit b twice, so it counts twice toward the limit on nesting. */
static struct eddy_ast *chain(struct eddy_parser *parser, struct eddy_ast *left, struct eddy_ast *right)
{
    struct eddy_ast *both = eddy_operator_node(parser, left->start, "and", "&&", left, right);
    both->flags |= EDDY_AST_IS_CHAINED;
    both->height = MAX(both->height, 2 * right->children[1]->height);
    if (both->height > EDDY_MAX_NESTING)
        eddy_parse_fail(parser, "chained comparisons are nested too deep");
    return both;
}

static struct eddy_ast *parse_level(struct eddy_parser *parser, int least)
{
    struct eddy_mark mark = eddy_mark(parser);
    struct eddy_ast *left = parse_unary(parser, least), *compared = NULL;
    for (struct binary binary; (binary = operator_at(parser)).level >= least;) {
        refuse_adverb(parser);
        if (!binary.function) {
            eddy_push(parser, eddy_parse_name(parser));
            eddy_push(parser, left);
            eddy_push(parser, parse_right(parser, binary));
            left = eddy_reduce(parser, mark, EDDY_AST_CALL, NULL);
            left->operator_text = binary.text;
            continue;
        }
        if (eddy_token_is_word(parser->next, "is")) {
            left = parse_null_test(parser, mark, left);
            continue;
        }
        bool negated = negates_operator(parser->next) && eddy_take(parser);
        const struct eddy_token *token = eddy_take(parser);
        const char *text = token->kind == EDDY_TOKEN_NAME ? binary.function : binary.text;
        bool compares = binary.level == LEVEL_COMPARISON && token->kind == EDDY_TOKEN_SIGN;
        struct eddy_ast *right = parse_right(parser, binary);
        if (compares && compared)
            left = chain(parser, left,
                         eddy_operator_node(parser, compared->start, binary.function, text, compared, right));
        else
            left = eddy_operator_node(parser, mark.start, binary.function, text, left, right);
        if (negated)
            left = eddy_operator_node(parser, mark.start, "not", NULL, left, NULL);
        compared = compares ? right : NULL;
    }
    return left;
}

struct eddy_ast *eddy_parse_expression(struct eddy_parser *parser)
{
    struct eddy_ast *expression = parse_level(parser, 1);
    if (eddy_token_is_word(parser->next, "over") && !parser->next->starts_line)
        eddy_parse_fail(parser, "analytic 'over' is not supported; use context by");
    return expression;
}

struct eddy_ast *eddy_parse_aliased(struct eddy_parser *parser)
{
    struct eddy_mark mark = eddy_mark(parser);
    struct eddy_ast *value = eddy_parse_expression(parser);
    if (!eddy_continues(parser, parser->next) || !eddy_accept_word(parser, "as"))
        return value;
    eddy_push(parser, value);
    bool listed = eddy_accept(parser, "[");
    do {
        struct eddy_mark name = eddy_mark(parser);
        eddy_push(parser,
                  eddy_reduce(parser, name, EDDY_AST_NAME, eddy_expect_name(parser, "a name after 'as'", true)));
    } while (listed ? eddy_accept(parser, ",") : parser->next->type == EDDY_STRING && !parser->next->starts_line);
    if (listed)
        eddy_expect(parser, "]");
    return eddy_reduce(parser, mark, EDDY_AST_ALIAS, NULL);
}
