/* Streams the JSON objects of a file: one, one to a line, or an array of them. The keys of
 * each are put into lower case. A file that is no JSON is read as CSV.
 *
 * A corpus is gigabytes of `hash_ids` around a few megabytes of everything else. So those arrays
 * are read as they stream by, and only the rest is parsed into a tree. */
#ifndef PLUGINS_SWEEP_TRACES_DOCUMENTS_H
#define PLUGINS_SWEEP_TRACES_DOCUMENTS_H

#include "fakrun/json.h"
#include "plugins/sweep/traces/table.h"

struct document_reader {
    void *context;
    /* May be NULL. Its result stands for the array in the document. The first `repeated` ids are
     * those of the array before. */
    size_t (*on_ids)(void *context, const uint64_t *ids, size_t count, size_t repeated);
    /* An error starts with "LINE: ". */
    bool (*on_document)(void *context, const cJSON *document, char **error);
    struct table_reader table;
};

/* With a `text`, `path` only names it. An error starts with "PATH:LINE: ". */
bool documents_read(const char *path, const struct fak_text *text,
                    const struct document_reader *reader, char **error);

size_t document_line(const cJSON *object); /* where an object starts in its file */
/* What `on_ids` returned for an object's hash_ids, or -1 if it has no such array. */
int64_t document_ids(const cJSON *object);

#endif
