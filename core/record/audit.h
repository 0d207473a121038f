/* Re-verifies a run folder, changing nothing. */
#ifndef CORE_RECORD_AUDIT_H
#define CORE_RECORD_AUDIT_H

#include "core/record/record.h"

struct audit {
    struct record record; /* with the results as they were recomputed */
    cJSON *final_check;   /* NULL when the folder could not be read as a run */
    cJSON *problems;      /* [{file, field, problem}] */
    cJSON *notes;
    bool unverified; /* a plugin is absent */
};

#define AUTO_AUDIT __attribute__((cleanup(audit_free)))

struct audit audit_run(const char *folder, struct catalog *catalog);
void audit_free(struct audit *audit);

/* compare.c. Each of these adds to `problems`. */
void problem(cJSON *problems, const char *file, const char *field, const char *format, ...)
    FAK_PRINTF(4);
/* Names each field in which a stored document differs from the recomputed one. */
void compare_json(cJSON *problems, const char *file, const cJSON *stored, const cJSON *recomputed);
/* Holds a listing of hashes against what `authority` says that it should be. */
void compare_files(cJSON *problems, const char *prefix, const cJSON *actual, const cJSON *expected,
                   const char *authority);

#endif
