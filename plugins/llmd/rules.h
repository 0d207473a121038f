#ifndef PLUGINS_LLMD_RULES_H
#define PLUGINS_LLMD_RULES_H

#include "plugins/llmd/llmd.h"

struct linting {
    const struct deployment *deployment;
    const struct rule *rule;
    cJSON *findings;
};

/* A rule has one of the two checks. */
struct rule {
    const char *name;
    bool is_error;
    const char *remedy;
    void (*check_role)(struct linting *linting, const struct role *role);
    void (*check)(struct linting *linting, const struct deployment *deployment);
    const char *const *flags; /* for a check that several rules share */
    bool is_note;             /* it stops nothing, even with --strict */
};

/* Each ends with {0}. */
extern const struct rule engine_rules[], recipe_rules[], master_rules[];

void in_recipe(struct linting *linting, int line, const char *format, ...) FAK_PRINTF(3);
void in_master(struct linting *linting, const cJSON *node, const char *format, ...) FAK_PRINTF(3);
void add_finding(struct linting *linting, const struct source *source, int line,
                 const char *reason);
cJSON *comments_of(const struct source *source);              /* their texts, with their lines */
double most_concurrency(const struct deployment *deployment); /* 0 when it is not known */

#endif
