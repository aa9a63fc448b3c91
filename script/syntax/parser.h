/* What the parser's files share. The first failure is kept, and from then on every token reads as END and every rule
 * gives a placeholder, so that no rule tests for failure. */
#ifndef EDDY_SCRIPT_SYNTAX_PARSER_H
#define EDDY_SCRIPT_SYNTAX_PARSER_H

#include "script/syntax/lexer.h"

#include <string.h>

/* What the surroundings of an expression make of a line end, '=', '>' and ':'. Brackets start afresh. */
enum {
    EDDY_IN_BRACKETS = 1,     /* a line end is only a space */
    EDDY_IN_CONDITION = 2,    /* = compares */
    EDDY_IN_CODE = 4,         /* > may close metacode */
    EDDY_IN_FIRST_BRANCH = 8, /* : ends the expression */
    EDDY_IN_ARGUMENTS = 16,
};

struct eddy_parser {
    struct eddy_source *source;
    struct eddy_token *tokens, *next, *last;
    struct eddy_buffer pending; /* children of the nodes that are being read */
    struct eddy_error *err;
    bool failed;
    bool among_columns; /* in a query or metacode */
    unsigned context, depth;
    unsigned functions, loops, blocks; /* around the statement being read; loops only within its function */
};

static inline struct eddy_token *eddy_peek(const struct eddy_parser *parser, size_t ahead)
{
    return (size_t)(parser->last - parser->next) < ahead ? parser->last : parser->next + ahead;
}

static inline bool eddy_token_is(const struct eddy_token *token, const char *text)
{
    return token->text[0] == text[0] && strcmp(token->text, text) == 0;
}

static inline bool eddy_at(const struct eddy_parser *parser, const char *text)
{
    return eddy_token_is(parser->next, text);
}

/* Whether the token belongs to the statement before it, as far as line ends go. */
static inline bool eddy_continues(const struct eddy_parser *parser, const struct eddy_token *token)
{
    return !token->starts_line || parser->context & EDDY_IN_BRACKETS;
}

/* `words` are separated and surrounded by spaces. */
bool eddy_token_among(const struct eddy_token *token, const char *words);
/* SQL keywords may be written in any case. */
bool eddy_token_is_word(const struct eddy_token *token, const char *word);

struct eddy_token *eddy_take(struct eddy_parser *parser);
bool eddy_accept(struct eddy_parser *parser, const char *text);
bool eddy_accept_word(struct eddy_parser *parser, const char *word);
void eddy_expect(struct eddy_parser *parser, const char *text);
/* A name; where `quoted`, a string may give it too. */
const char *eddy_expect_name(struct eddy_parser *parser, const char *what, bool quoted);

/* These point at the next token. The second says "expected `what`, not" that token. */
struct eddy_ast *eddy_parse_fail(struct eddy_parser *parser, const char *format, ...) EDDY_PRINTF(2);
struct eddy_ast *eddy_parse_expected(struct eddy_parser *parser, const char *what);
/* Counts a level of recursion, which the caller takes off `depth` again. */
void eddy_parse_descend(struct eddy_parser *parser);

/* Where a node began: at this byte, and with the children that were pushed since. */
struct eddy_mark {
    uint32_t start;
    size_t pending;
};

struct eddy_mark eddy_mark(const struct eddy_parser *parser);
void eddy_push(struct eddy_parser *parser, const struct eddy_ast *child);
/* A node of the children pushed since `mark`, that ends with the last token taken. `name` may be NULL. */
struct eddy_ast *eddy_reduce(struct eddy_parser *parser, struct eddy_mark mark, enum eddy_ast_kind kind,
                             const char *name);
/* A call of the built-in `function`, written as `text`. `right` may be NULL. */
struct eddy_ast *eddy_operator_node(struct eddy_parser *parser, uint32_t start, const char *function, const char *text,
                                    const struct eddy_ast *left, const struct eddy_ast *right);

struct eddy_ast *eddy_parse_expression(struct eddy_parser *parser);
/* An expression and any `as` after it. */
struct eddy_ast *eddy_parse_aliased(struct eddy_parser *parser);
/* An operand with its calls, indexes and members. */
struct eddy_ast *eddy_parse_postfix(struct eddy_parser *parser);
/* The token as a LITERAL, never as the start of a vector. */
struct eddy_ast *eddy_parse_literal(struct eddy_parser *parser);
struct eddy_ast *eddy_parse_name(struct eddy_parser *parser);
/* Pushes the expressions up to `close`, which it takes. */
void eddy_parse_slots(struct eddy_parser *parser, const char *close, bool are_arguments);
bool eddy_starts_operand(const struct eddy_token *token);
bool eddy_is_keyword(const struct eddy_token *token);
/* The built-in that an operator's sign stands for, or NULL. */
const char *eddy_sign_function(const struct eddy_token *token);

/* From def or defg, or from the parameters of an arrow function. */
struct eddy_ast *eddy_parse_function(struct eddy_parser *parser);
struct eddy_ast *eddy_parse_arrow_function(struct eddy_parser *parser);
/* Pushes the statements up to a closing brace or the end. */
void eddy_parse_statements(struct eddy_parser *parser);

struct eddy_ast *eddy_parse_query(struct eddy_parser *parser);
struct eddy_ast *eddy_parse_insert(struct eddy_parser *parser);
struct eddy_ast *eddy_parse_update(struct eddy_parser *parser);
struct eddy_ast *eddy_parse_delete(struct eddy_parser *parser);

#endif
