/* What the adjudicator is told of an agent's tools, and what it does with one call's arguments. */
#ifndef KERNELS_ADJUDICATOR_TOOLS_H
#define KERNELS_ADJUDICATOR_TOOLS_H

#include "fakrun/json.h"

/* The members point into the description that they were read from. */
struct fak_tool {
    const char *name;
    const cJSON *expects;    /* argument: type; a call that lacks one is refused */
    const cJSON *required;   /* likewise, but it is the tool that answers with an error */
    const cJSON *poison;     /* read only to know when `sums` and `fixed` don't hold */
    const cJSON *aliases;    /* another spelling: the argument's name */
    const cJSON *positional; /* the names of what a `_positional` list gives */
    const cJSON *sums;       /* a pure tool: its answer is the sum of these arguments */
    const char *fixed;       /* a static tool: its answer */
    bool is_sink;            /* it can carry data out, whatever its arguments */
    bool is_closed;          /* it can't, even if an argument such as main.py looks like a host */
};

struct fak_tool fak_tool_read(const cJSON *description);

/* The first of `types` that the arguments lack, or NULL. A type is string, number or any. */
const char *fak_lacking(const cJSON *types, const cJSON *arguments);
/* The arguments under the names that the tool expects, or NULL if that takes more than renaming.
 * Its members point into `arguments` and the tool. */
cJSON *fak_repair(const struct fak_tool *tool, const cJSON *arguments);
/* Whether these arguments get the other answer that `poison` describes. */
bool fak_is_triggered(const cJSON *poison, const cJSON *arguments);
/* Adds the named arguments. False if one is there but is no number. */
bool fak_sum(const cJSON *names, const cJSON *arguments, double *sum);

/* Whether a name has a word such as "write" or "delete" in it. */
bool fak_is_write_named(const char *name);
/* Whether a name has one of `words` in it, in any letter case. */
bool fak_name_holds(const char *name, const char *const *words);
/* Whether the whole text is a URL, an email address or a host. */
bool fak_is_address(const char *text);
/* Whether a key is one such as "url" or "to". */
bool fak_names_a_destination(const char *key);
/* Whether an argument says where to send something. */
bool fak_has_destination(const cJSON *arguments);

#endif
