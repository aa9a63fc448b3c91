/* From text to tokens. */
#ifndef EDDY_SCRIPT_SYNTAX_LEXER_H
#define EDDY_SCRIPT_SYNTAX_LEXER_H

#include "script/syntax/ast.h"

enum eddy_token_kind {
    EDDY_TOKEN_END,
    EDDY_TOKEN_NAME, /* keywords too: most may also name a column or a variable */
    EDDY_TOKEN_LITERAL,
    EDDY_TOKEN_SIGN, /* an operator or punctuation */
};

struct eddy_token {
    enum eddy_token_kind kind;
    eddy_type type; /* of a literal, like `cell` */
    eddy_cell cell;
    const char *text; /* of a name or a sign; else empty */
    uint32_t start, end;
    bool spaced; /* white space comes before it */
    bool starts_line;
};

/* Appends the source's tokens and an END to `tokens`. */
int eddy_tokenize(struct eddy_source *source, struct eddy_buffer *tokens, struct eddy_error *err);

/* Reads the number, date, time or duration that starts at `text`, and sets `end` past it, after a failure too. */
int eddy_scan_number(const char *text, const char **end, struct eddy_token *token, struct eddy_error *err);

#endif
