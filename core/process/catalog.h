/* The plugins on the plugin path. A child process reads each one; this one never loads any. */
#ifndef CORE_PROCESS_CATALOG_H
#define CORE_PROCESS_CATALOG_H

#include "fakrun/json.h"

enum plugin_kind {
    PLUGIN_RUNG,    /* NAME.so */
    PLUGIN_PROGRAM, /* fakrun-NAME */
};

struct plugin {
    char *name, *path;
    char *problem;      /* why it can't be used; the members below are then NULL */
    cJSON *description; /* name, summary, version, versions, schema, protocols, options, … */
    struct fak_option *options;
    struct plugin *next;
};

struct catalog {
    cJSON *folders;
    struct plugin *loaded;
};

#define AUTO_CATALOG __attribute__((cleanup(catalog_free)))

/* Looks in `extra_folders`, then $FAKRUN_PLUGIN_PATH, then among the bundled plugins. Children
 * inherit the same path. */
struct catalog catalog_open(const cJSON *extra_folders);
void catalog_free(struct catalog *catalog);

cJSON *catalog_names(const struct catalog *catalog, enum plugin_kind kind); /* sorted */
char *catalog_find(const struct catalog *catalog, enum plugin_kind kind, const char *name);
char *catalog_program_summary(const struct catalog *catalog, const char *name);
/* NULL when there is no such file. The catalog owns the result. */
const struct plugin *catalog_load(struct catalog *catalog, const char *name);

/* Whether its `versions` lists that one. One without a list may have had any. */
bool plugin_has_had(const struct plugin *plugin, const char *version);

/* Up to 64 letters, digits, - and _, not starting with -: safe as a file's name. */
bool is_plain_name(const char *name);
/* Whether a run folder has an entry of that name, so that no rung can. */
bool is_reserved_id(const char *name);

#endif
