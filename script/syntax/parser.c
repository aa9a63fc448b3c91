/* Sources, and the moves that every rule of the grammar makes. */
#include "script/syntax/parser.h"

#include "base/file.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/param.h>

enum { MAX_SOURCE_BYTES = 256 << 20 };

uint32_t eddy_name_hash(const char *name)
{
    uint32_t hash = 2166136261u; /* FNV-1a */
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 16777619u;
    return hash ? hash : 1;
}

bool eddy_token_among(const struct eddy_token *token, const char *words)
{
    size_t length = strlen(token->text);
    for (const char *at = words; length > 0 && (at = strstr(at + 1, token->text));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

bool eddy_token_is_word(const struct eddy_token *token, const char *word)
{
    return token->kind == EDDY_TOKEN_NAME && strcasecmp(token->text, word) == 0;
}

struct eddy_token *eddy_take(struct eddy_parser *parser)
{
    return parser->next == parser->last ? parser->last : parser->next++;
}

bool eddy_accept(struct eddy_parser *parser, const char *text)
{
    return eddy_at(parser, text) && eddy_take(parser);
}

bool eddy_accept_word(struct eddy_parser *parser, const char *word)
{
    return eddy_token_is_word(parser->next, word) && eddy_take(parser);
}

void eddy_expect(struct eddy_parser *parser, const char *text)
{
    if (eddy_accept(parser, text) || eddy_accept_word(parser, text))
        return;
    char quoted[16];
    snprintf(quoted, sizeof quoted, "'%s'", text);
    eddy_parse_expected(parser, quoted);
}

const char *eddy_expect_name(struct eddy_parser *parser, const char *what, bool quoted)
{
    if (parser->next->kind == EDDY_TOKEN_NAME)
        return eddy_take(parser)->text;
    if (quoted && parser->next->kind == EDDY_TOKEN_LITERAL && parser->next->type == EDDY_STRING)
        return eddy_take(parser)->cell.s.data;
    eddy_parse_expected(parser, what);
    return "";
}

struct eddy_ast *eddy_parse_fail(struct eddy_parser *parser, const char *format, ...)
{
    if (!parser->failed) {
        va_list args;
        va_start(args, format);
        eddy_vfail(parser->err, EINVAL, format, args);
        va_end(args);
        const struct eddy_token *token = parser->next;
        if (token == parser->last && token > parser->tokens)
            token--;
        eddy_error_locate(parser->err, parser->source->file, parser->source->text, token->start, token->end);
    }
    parser->failed = true;
    parser->next = parser->last;
    return eddy_reduce(parser, eddy_mark(parser), EDDY_AST_GAP, NULL);
}

struct eddy_ast *eddy_parse_expected(struct eddy_parser *parser, const char *what)
{
    const struct eddy_token *token = parser->next;
    const char *text = parser->source->text + token->start;
    if (token->kind == EDDY_TOKEN_END)
        return eddy_parse_fail(parser, "expected %s, but the text ends", what);
    return eddy_parse_fail(parser, "expected %s, not '%.*s'", what,
                           (int)MIN(MIN(token->end - token->start, strcspn(text, "\r\n")), 60), text);
}

static void refuse_depth(struct eddy_parser *parser)
{
    eddy_parse_fail(parser, "brackets, blocks and operators are nested or chained more than %d deep", EDDY_MAX_NESTING);
}

void eddy_parse_descend(struct eddy_parser *parser)
{
    if (++parser->depth > EDDY_MAX_NESTING)
        refuse_depth(parser);
    else if (!parser->failed && eddy_stack_check(parser->err) < 0)
        eddy_parse_fail(parser, "%s", parser->err->message);
}

struct eddy_mark eddy_mark(const struct eddy_parser *parser)
{
    return (struct eddy_mark){parser->next->start, parser->pending.length};
}

void eddy_push(struct eddy_parser *parser, const struct eddy_ast *child)
{
    eddy_buffer_append(&parser->pending, &child, sizeof child);
}

struct eddy_ast *eddy_reduce(struct eddy_parser *parser, struct eddy_mark mark, enum eddy_ast_kind kind,
                             const char *name)
{
    struct eddy_arena *nodes = &parser->source->nodes;
    size_t bytes = parser->pending.length - mark.pending;
    struct eddy_ast *node = eddy_arena_alloc(nodes, sizeof *node);
    *node = (struct eddy_ast){
        .kind = kind,
        .name = name,
        .hash = name ? eddy_name_hash(name) : 0,
        .height = 1,
        .children = bytes ? eddy_arena_copy(nodes, parser->pending.data + mark.pending, bytes) : NULL,
        .count = bytes / sizeof *node->children,
        .source = parser->source,
        .start = mark.start,
        .end = MAX(mark.start, parser->next > parser->tokens ? parser->next[-1].end : 0),
    };
    parser->pending.length = mark.pending;
    for (size_t i = 0; i < node->count; i++)
        node->height = MAX(node->height, node->children[i]->height + 1);
    if (node->height > EDDY_MAX_NESTING && !parser->failed)
        refuse_depth(parser);
    return node;
}

struct eddy_ast *eddy_operator_node(struct eddy_parser *parser, uint32_t start, const char *function, const char *text,
                                    const struct eddy_ast *left, const struct eddy_ast *right)
{
    struct eddy_mark mark = {start, parser->pending.length};
    struct eddy_ast *callee = eddy_reduce(parser, mark, EDDY_AST_NAME, function);
    callee->module = "";
    eddy_push(parser, callee);
    eddy_push(parser, left);
    if (right)
        eddy_push(parser, right);
    struct eddy_ast *call = eddy_reduce(parser, mark, EDDY_AST_CALL, NULL);
    call->operator_text = text;
    return call;
}

static struct eddy_source *source_new(const char *file, const char *text, size_t length)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t skipped = length >= 3 && memcmp(text, byte_order_mark, 3) == 0 ? 3 : 0;
    struct eddy_source *source = eddy_alloc(1, sizeof *source);
    *source = (struct eddy_source){.refs = 1, .file = eddy_copy_text(file, strlen(file))};
    source->length = length - skipped;
    source->text = eddy_copy_text(text + skipped, source->length);
    return source;
}

struct eddy_source *eddy_parse(const char *file, const char *text, size_t length, struct eddy_error *err)
{
    if (length > MAX_SOURCE_BYTES) {
        eddy_fail(err, EINVAL, "%s is past the limit of %d MiB for a script", file, MAX_SOURCE_BYTES >> 20);
        return NULL;
    }
    struct eddy_source *source = source_new(file, text, length);
    struct eddy_buffer tokens = {0};
    struct eddy_parser parser = {.source = source, .err = err, .failed = eddy_tokenize(source, &tokens, err) < 0};
    if (!parser.failed) {
        parser.tokens = parser.next = (struct eddy_token *)tokens.data;
        parser.last = (struct eddy_token *)(tokens.data + tokens.length) - 1;
        eddy_parse_statements(&parser);
        if (parser.next != parser.last)
            eddy_parse_expected(&parser, "a statement");
        source->root = eddy_reduce(&parser, (struct eddy_mark){0}, EDDY_AST_BLOCK, NULL);
    }
    eddy_buffer_free(&tokens);
    eddy_buffer_free(&parser.pending);
    if (!parser.failed)
        return source;
    eddy_source_unref(source);
    return NULL;
}

struct eddy_source *eddy_parse_file(const char *path, struct eddy_error *err)
{
    struct eddy_buffer text = {0};
    struct eddy_source *source =
        eddy_file_read(path, &text, err) < 0 ? NULL : eddy_parse(path, text.data, text.length, err);
    eddy_buffer_free(&text);
    return source;
}

struct eddy_source *eddy_source_ref(struct eddy_source *source)
{
    atomic_fetch_add_explicit(&source->refs, 1, memory_order_relaxed);
    return source;
}

void eddy_source_unref(struct eddy_source *source)
{
    if (!source || atomic_fetch_sub_explicit(&source->refs, 1, memory_order_acq_rel) != 1)
        return;
    eddy_arena_free(&source->nodes);
    free(source->file);
    free(source->text);
    free(source);
}

bool eddy_text_is_unfinished(const char *text)
{
    struct eddy_error err;
    struct eddy_source *source = eddy_parse("", text, strlen(text), &err);
    eddy_source_unref(source);
    return !source && (strstr(err.message, "but the text ends") || strstr(err.message, "is never closed"));
}
