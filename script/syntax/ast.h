/* The syntax tree. Nodes never change once parsed, and live as long as their source. */
#ifndef EDDY_SCRIPT_SYNTAX_AST_H
#define EDDY_SCRIPT_SYNTAX_AST_H

#include "base/cell.h"
#include "base/error.h"
#include "base/memory.h"
#include "script/syntax/stack.h"

#include <stdatomic.h>

/* Whatever walks a tree may recurse: the parser refuses a deeper one. */
enum { EDDY_MAX_NESTING = 1000 };
enum { EDDY_MAX_PARAMETERS = 1024 };

/* A parsed text. Functions and metacode hold a count on it. */
struct eddy_source {
    atomic_uint refs;
    char *file;
    char *text;
    size_t length;
    const char *module; /* that it declares, or NULL */
    struct eddy_arena nodes;
    const struct eddy_ast *root; /* a BLOCK */
};

/* Beside each kind, its children in order. */
enum eddy_ast_kind {
    EDDY_AST_LITERAL,     /* none: `type` and `cell`. A type's name is an INT literal that holds the eddy_type */
    EDDY_AST_NAME,        /* none: `name`, and `module` for m::f ("" for ::f) */
    EDDY_AST_CALL,        /* callee, arguments. Operators, x.f(a), pairs and ranges too: a + b calls ::add */
    EDDY_AST_PARTIAL,     /* callee, arguments */
    EDDY_AST_INDEX,       /* value, indexes */
    EDDY_AST_MEMBER,      /* value; the member is `name` */
    EDDY_AST_LIST,        /* elements of [a, b], or of a space or backtick vector */
    EDDY_AST_TUPLE,       /* elements */
    EDDY_AST_GAP,         /* none: an empty slot */
    EDDY_AST_NAMED,       /* value: the argument `name`=value */
    EDDY_AST_ALIAS,       /* value, then a NAME for each name after `as` */
    EDDY_AST_CONDITIONAL, /* condition, then, else: c ? a : b */
    EDDY_AST_CODE,        /* the expression between < and > */
    EDDY_AST_FUNCTION,    /* body (a BLOCK), PARAMETERs; `name` is NULL if it has none; `flags` */
    EDDY_AST_PARAMETER,   /* its default, if any; `name`, `flags` */
    EDDY_AST_STAR,        /* none: the * of select * and count(*) */
    EDDY_AST_QUERY,       /* one for each enum eddy_clause; `flags` */
    EDDY_AST_ORDERING,    /* key; `flags` */
    EDDY_AST_BLOCK,       /* statements; an expression is a statement too */
    EDDY_AST_ASSIGN,      /* target (NAME, INDEX, MEMBER or a TUPLE of them), value. x += e is x = x + e */
    EDDY_AST_RETURN,      /* the value, if any */
    EDDY_AST_IF,          /* condition, then, else if any */
    EDDY_AST_FOR,         /* values, body; the variable is `name` */
    EDDY_AST_DO,          /* body, condition */
    EDDY_AST_BREAK,
    EDDY_AST_CONTINUE,
    EDDY_AST_TRY,    /* body, handler; the variable is `name` */
    EDDY_AST_THROW,  /* value */
    EDDY_AST_SHARE,  /* value; shared as `name` */
    EDDY_AST_INSERT, /* table, a LIST of the columns named, then a LIST of values for each row */
    EDDY_AST_UPDATE, /* table, a LIST of NAMED, a LIST of conditions */
    EDDY_AST_DELETE, /* table, a LIST of conditions */
    EDDY_AST_MODULE, /* none: `name` */
    EDDY_AST_USE,    /* none: `name`, as in "a::b" */
    EDDY_AST_TIMER,  /* statement */
};

/* A query's children. Each is a LIST, empty if the clause is absent; csort and order by hold ORDERINGs. */
enum eddy_clause {
    EDDY_CLAUSE_ITEMS,
    EDDY_CLAUSE_FROM,
    EDDY_CLAUSE_WHERE,
    EDDY_CLAUSE_GROUP_BY,
    EDDY_CLAUSE_CONTEXT_BY,
    EDDY_CLAUSE_CSORT,
    EDDY_CLAUSE_HAVING,
    EDDY_CLAUSE_ORDER_BY,
    EDDY_CLAUSE_LIMIT, /* top or limit */
    EDDY_CLAUSES,
};

enum {
    EDDY_AST_IS_STATE = 1,       /* @state def */
    EDDY_AST_IS_AGGREGATE = 2,   /* defg */
    EDDY_AST_IS_MUTABLE = 4,     /* a parameter */
    EDDY_AST_IS_EXEC = 8,        /* a query */
    EDDY_AST_IS_DESCENDING = 16, /* an ordering */
    EDDY_AST_IS_GROUPED = 32,    /* written in parentheses */
    EDDY_AST_IS_COMPOUND = 64,   /* x += e */
    EDDY_AST_IS_CHAINED = 128,   /* the && of a < b < c, whose two sides share the node b */
    EDDY_AST_IS_SPACED = 256,    /* a space or backtick vector */
    EDDY_AST_IS_LOCAL = 512,     /* a named function inside another */
};

struct eddy_ast {
    enum eddy_ast_kind kind;
    unsigned flags;
    const char *name;
    const char *module;
    const char *operator_text; /* of a CALL that was written as an operator: "+" */
    uint32_t hash;             /* eddy_name_hash of `name`, or 0 */
    uint32_t height;
    eddy_type type;
    eddy_cell cell;
    const struct eddy_ast **children;
    size_t count;
    struct eddy_source *source;
    uint32_t start, end; /* bytes of the source's text */
};

/* Copies `file` and `text`, and parses all of it. */
struct eddy_source *eddy_parse(const char *file, const char *text, size_t length, struct eddy_error *err);
struct eddy_source *eddy_parse_file(const char *path, struct eddy_error *err);
struct eddy_source *eddy_source_ref(struct eddy_source *source);
void eddy_source_unref(struct eddy_source *source);

/* Never 0. */
uint32_t eddy_name_hash(const char *name);
/* Whether `text` stops inside a bracket, string or comment, or after an operator, so that more lines must follow. */
bool eddy_text_is_unfinished(const char *text);

/* Appends an expression in a form that parses back: one space around each binary operator and after each comma. */
void eddy_ast_format(struct eddy_buffer *out, const struct eddy_ast *node);

/* Gives a filled error this node's place, unless it has one, and returns its -code. */
static inline int eddy_ast_blame(const struct eddy_ast *node, struct eddy_error *err)
{
    return eddy_error_locate(err, node->source->file, node->source->text, node->start, node->end);
}

#endif
