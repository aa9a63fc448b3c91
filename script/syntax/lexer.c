#include "script/syntax/lexer.h"

#include <string.h>

struct lexer {
    struct eddy_source *source;
    const char *at, *end;
    struct eddy_error *err;
};

/* Longest first. */
static const char *const signs[] = {"**", "..", "::", "<<", ">>", "<=", ">=",  "==", "!=", "<>", "<-", "->",
                                    "&&", "||", "+=", "-=", "*=", "/=", "\\=", "(",  ")",  "[",  "]",  "{",
                                    "}",  ",",  ";",  ".",  ":",  "+",  "-",   "*",  "/",  "\\", "%",  "$",
                                    "&",  "^",  "|",  "<",  ">",  "=",  "!",   "?",  "@"};

static bool starts_with(const char *text, const char *start)
{
    return text[0] == start[0] && strncmp(text, start, strlen(start)) == 0;
}

/* The bytes of the UTF-8 character at `at`, or 0 if it is malformed. */
static size_t character_length(const char *at)
{
    unsigned char lead = (unsigned char)*at;
    size_t length = lead < 0x80 ? 1 : lead < 0xc2 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : lead < 0xf5 ? 4 : 0;
    for (size_t i = 1; i < length; i++)
        if ((at[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

/* The bytes of the letter at `at`, or 0. Beyond ASCII: alphabets, kana, Han and Hangul, but no punctuation. */
static size_t letter_length(const char *at)
{
    unsigned char lead = (unsigned char)*at;
    if (lead < 0x80)
        return lead == '_' || ((lead | 32) >= 'a' && (lead | 32) <= 'z');
    if (lead == 0xc2 || lead == 0xe2 || lead > 0xed || starts_with(at, "\xe3\x80"))
        return 0;
    return character_length(at);
}

static const char *skip_word(const char *at)
{
    for (size_t length; (length = *at >= '0' && *at <= '9' ? 1 : letter_length(at)) > 0;)
        at += length;
    return at;
}

/* Text pasted from a page or a chat brings the no-break, zero-width and ideographic spaces. */
static size_t space_length(const char *at)
{
    static const char *const wide[] = {"\xc2\xa0", "\xe2\x80\x8b", "\xe3\x80\x80", "\xef\xbb\xbf"};
    if (*at == ' ' || (*at >= '\t' && *at <= '\r'))
        return 1;
    for (size_t i = 0; i < EDDY_COUNT(wide); i++)
        if (starts_with(at, wide[i]))
            return strlen(wide[i]);
    return 0;
}

static int skip_space(struct lexer *lexer, struct eddy_token *token)
{
    for (;; token->spaced = true) {
        const char *from = lexer->at, *to = from + space_length(from);
        if (starts_with(from, "//") || (from == lexer->source->text && starts_with(from, "#!"))) {
            to = from + strcspn(from, "\r\n");
        } else if (starts_with(from, "/*")) {
            to = strstr(from + 2, "*/");
            if (!to)
                return eddy_fail(lexer->err, EINVAL, "the comment that '/*' opens is never closed");
            to += 2;
        }
        if (to == from)
            return 0;
        token->starts_line |= *from == '\r' || memchr(from, '\n', (size_t)(to - from)) != NULL;
        lexer->at = to;
    }
}

static char *keep_text(struct lexer *lexer, const char *from, const char *to)
{
    char *copy = memcpy(eddy_arena_alloc(&lexer->source->nodes, (size_t)(to - from) + 1), from, (size_t)(to - from));
    copy[to - from] = '\0';
    return copy;
}

static void set_string(struct eddy_token *token, const char *text)
{
    token->kind = EDDY_TOKEN_LITERAL;
    token->type = EDDY_STRING;
    token->cell.s = (eddy_span){text, strlen(text)};
}

static int scan_string(struct lexer *lexer, struct eddy_token *token)
{
    static const char escapes[] = "nrt\\\"'", meanings[] = "\n\r\t\\\"'";
    char quote = *lexer->at;
    const char *from = lexer->at + 1, *to = from;
    for (; *to != quote; to += 1 + (*to == '\\' && to[1]))
        if (*to == '\0')
            return eddy_fail(lexer->err, EINVAL, "the string that %c opens is never closed", quote);
    char *text = keep_text(lexer, from, to), *out = text;
    for (const char *c = from; c < to; c++) {
        const char *escape = *c == '\\' ? strchr(escapes, c[1]) : NULL;
        *out++ = escape ? meanings[escape - escapes] : *c;
        c += escape != NULL;
    }
    *out = '\0';
    set_string(token, text);
    if (quote == '\'' && out - text == 1) {
        token->type = EDDY_CHAR;
        token->cell.i = *text & 127;
    }
    lexer->at = to + 1;
    return 0;
}

static void scan_backtick(struct lexer *lexer, struct eddy_token *token)
{
    const char *from = lexer->at + 1, *to = skip_word(from);
    while (*to == '.') {
        const char *after = skip_word(to + 1);
        if (letter_length(to + 1) && after[*after == '!'] == '(')
            break;
        to = after;
    }
    set_string(token, keep_text(lexer, from, to));
    lexer->at = to;
}

static int scan_name(struct lexer *lexer, struct eddy_token *token)
{
    if (starts_with(lexer->at, "_$"))
        return eddy_fail(lexer->err, EINVAL, "macro variables ('_$') are not supported");
    const char *to = skip_word(lexer->at);
    to += to[0] == '!' && to[1] != '=';
    const char *name = keep_text(lexer, lexer->at, to);
    lexer->at = to;
    bool truth = strcmp(name, "true") == 0, null = strcmp(name, "NULL") == 0 || strcmp(name, "null") == 0;
    if (truth || null || strcmp(name, "false") == 0) {
        token->kind = EDDY_TOKEN_LITERAL;
        token->type = null ? EDDY_VOID : EDDY_BOOL;
        token->cell.i = null ? EDDY_NULL_INT : truth;
    } else {
        token->kind = EDDY_TOKEN_NAME;
        token->text = name;
    }
    return 0;
}

static int refuse_character(struct lexer *lexer)
{
    const char *at = lexer->at;
    size_t length = character_length(at);
    if (length == 0)
        return eddy_fail(lexer->err, EINVAL, "the text is not UTF-8: it has the byte 0x%02x", *at & 255);
    if ((unsigned char)*at < ' ')
        return eddy_fail(lexer->err, EINVAL, "unexpected control character 0x%02x", *at);
    lexer->at += length;
    eddy_fail(lexer->err, EINVAL, "unexpected character '%.*s'", (int)length, at);
    if (length > 1)
        return eddy_error_help(lexer->err, "quotes, brackets, commas and operators must be the ASCII ones");
    return *at == '#' ? eddy_error_help(lexer->err, "a comment starts with //") : -EINVAL;
}

static int scan_token(struct lexer *lexer, struct eddy_token *token)
{
    const char *at = lexer->at;
    if (at == lexer->end)
        return 0;
    if (*at == '"' || *at == '\'')
        return scan_string(lexer, token);
    if (*at == '`') {
        scan_backtick(lexer, token);
        return 0;
    }
    if (letter_length(at))
        return scan_name(lexer, token);
    if (at[*at == '.'] >= '0' && at[*at == '.'] <= '9') {
        token->kind = EDDY_TOKEN_LITERAL;
        return eddy_scan_number(at, &lexer->at, token, lexer->err);
    }
    for (size_t i = 0; i < EDDY_COUNT(signs); i++) {
        if (starts_with(at, signs[i])) {
            token->kind = EDDY_TOKEN_SIGN;
            token->text = signs[i];
            lexer->at += strlen(signs[i]);
            return 0;
        }
    }
    return refuse_character(lexer);
}

int eddy_tokenize(struct eddy_source *source, struct eddy_buffer *tokens, struct eddy_error *err)
{
    struct lexer lexer = {source, source->text, source->text + source->length, err};
    if (strlen(source->text) < source->length)
        return eddy_fail(err, EINVAL, "%s has a zero byte: it may be UTF-16, and a script must be UTF-8", source->file);
    struct eddy_token token;
    do {
        token = (struct eddy_token){.text = ""};
        int status = skip_space(&lexer, &token);
        token.start = (uint32_t)(lexer.at - source->text);
        if (status == 0)
            status = scan_token(&lexer, &token);
        token.end = (uint32_t)(lexer.at - source->text);
        if (status < 0)
            return eddy_error_locate(err, source->file, source->text, token.start, token.end);
        eddy_buffer_append(tokens, &token, sizeof token);
    } while (token.kind != EDDY_TOKEN_END);
    return 0;
}
