/* [matrix] and repeats: from the lists of values to the instances that the plan holds. */
#ifndef CORE_MANIFEST_MATRIX_H
#define CORE_MANIFEST_MATRIX_H

#include "core/manifest/manifest.h"

struct combination {
    /* It comes from the values alone, so it stays the same when the matrix gains others. */
    char *id;
    struct node *values; /* a table of variables */
    cJSON *labels;       /* the same as text */
    cJSON *pins;         /* of the manifest with these values */
};

/* A manifest without a matrix has one combination, which has no id and no values. */
struct matrix {
    struct combination *combinations;
    size_t count;
};

#define AUTO_MATRIX __attribute__((cleanup(matrix_free)))

/* matrix.c. It also sets the manifest's `from_flags`. False after a mistake. */
bool matrix_read(struct matrix *matrix, struct manifest *manifest,
                 const struct manifest_request *request, const cJSON *recorded);
/* Lays each [[override]] whose `when` the combination meets over the manifest. */
void matrix_override(struct manifest *manifest, const struct combination *combination);
char *combination_id(const cJSON *labels);
void matrix_free(struct matrix *matrix);

/* varying.c. The names of the entries that differ between combinations, and of the rungs that come
 * after all of them: {services: […], arms: […], rungs: […], last: […]}. */
cJSON *varying_entries(struct manifest *manifest, const struct matrix *matrix);

/* instances.c. Replaces the manifest's pins with those of all combinations and repeats. */
void instances_make(struct manifest *manifest, const struct matrix *matrix);

#endif
