/* Reads a TOML table against an option table: the core's own keys and a plugin's options alike. */
#ifndef CORE_OPTIONS_KEYS_H
#define CORE_OPTIONS_KEYS_H

#include "core/options/mistakes.h"

/* Returns the checked values, presets included. A row without a type is allowed and left for the
 * caller to read, and so are the rows of `shared`, another table that the same keys are read
 * against. `owner` opens each message: `rung "tax"`. */
cJSON *keys_read(const struct node *table, const struct fak_option *rows,
                 const struct fak_option *shared, const char *owner, struct mistakes *mistakes);
/* The same, but it lets unknown keys be. */
cJSON *keys_read_known(const struct node *table, const struct fak_option *rows, const char *owner,
                       struct mistakes *mistakes);

/* The presets of the options that always have a value. */
cJSON *keys_presets(const struct fak_option *rows);

const struct fak_option *keys_find(const struct fak_option *rows, const char *name);
bool option_is_list(const struct fak_option *option);
bool option_names_arms(const struct fak_option *option);
const char *option_type_name(const struct fak_option *option);
/* What was read for an option, as a list of none, one or many values. */
cJSON *option_values(const cJSON *options, const char *name);

cJSON *node_json(const struct node *node);

#endif
