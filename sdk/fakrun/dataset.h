/* The rows of a SWE-bench dataset, or of a map from its ids to their difficulties: as JSON Lines, a
 * JSON array, a JSON object by id, or CSV as a spreadsheet saves it. */
#ifndef FAKRUN_DATASET_H
#define FAKRUN_DATASET_H /* Layer: sdk/data */

#include "fakrun/span.h"

struct fak_row {
    char *id;                            /* printable ASCII, and fit to name a file */
    char *repo, *difficulty, *statement; /* each NULL if the row has none */
    size_t line;
    struct fak_span source; /* the row's own bytes, if it is an object with an instance_id */
};

/* Start with {0}, and free it whether or not it could be read. */
struct fak_dataset {
    struct fak_text text;
    struct fak_row *rows, **by_id; /* in the file's order, and sorted */
    size_t count;
    bool invented; /* it has "_meta": {"invented": true} */
};

#define FAK_AUTO_DATASET __attribute__((cleanup(fak_dataset_free)))

/* Refuses a file without rows, or with an id twice. An error starts with "PATH:". */
bool fak_dataset_read(struct fak_dataset *dataset, const char *path, char **error);
/* The same for the `text` that it already holds. */
bool fak_dataset_parse(struct fak_dataset *dataset, const char *path, char **error);
const struct fak_row *fak_dataset_find(const struct fak_dataset *dataset, const char *id);
void fak_dataset_free(struct fak_dataset *dataset);

/* "<15min", "15min-1hr", "1-4hr" or ">4hr" for a difficulty in either spelling; else NULL. */
const char *fak_difficulty_bucket(const char *label);

#endif
