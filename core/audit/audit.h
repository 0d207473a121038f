/* Re-verifies a run, from its folder or an archive, changing nothing. */
#ifndef CORE_AUDIT_AUDIT_H
#define CORE_AUDIT_AUDIT_H

#include "core/archive/archive.h"
#include "core/manifest/manifest.h"
#include "core/record/record.h"

struct audit_request {
    const char *path;
    struct catalog *catalog;
    const struct key *key; /* that must have signed it, or NULL */
    double max_age_s, max_bytes;
    bool keeps_fresh; /* for audit_rewrite */
};

struct audit {
    struct audit_request request;
    struct record record; /* with the results as they were recomputed */
    struct record pooled; /* see audit_figures */
    char *scratch;        /* holds an unpacked archive until the audit is freed */
    char *fresh;          /* holds reports that were written again, likewise; may be NULL */
    int64_t layout;       /* of its reports: REPORT_LAYOUT if they are as this fakrun writes them */
    cJSON *listing;       /* every file but the checksums and the signature, with its hash */
    cJSON *stored;        /* rung id: result.json */
    cJSON *final_check;   /* as recomputed; NULL when it could not be read as a run */
    char *signer;         /* the fingerprint of the key that signed it, or NULL */

    cJSON *problems;    /* [{file, field, problem}] */
    cJSON *corrections; /* [{rung, file, figure, stored, corrected}], of an earlier version */
    cJSON *not_checked; /* pages of an earlier version that differ from fresh ones */
    cJSON *withheld;    /* rung id: {file, checks, metrics} that a public copy can't recompute */
    cJSON *notes;
    cJSON *earlier;  /* the ids of the rungs that another version concluded */
    bool unverified; /* a plugin is absent, or this fakrun is too old */
};

#define AUTO_AUDIT __attribute__((cleanup(audit_free)))

/* Ask interrupted() afterwards: an audit that was cut short means nothing. */
struct audit audit_run(const struct audit_request *request);
/* Its record with the repeats pooled, which the audit owns. */
const struct record *audit_figures(const struct audit *audit);
void audit_free(struct audit *audit);
/* Writes the results and reports of an audit with `keeps_fresh` as this version writes them. */
bool audit_rewrite(const struct audit *audit, const char *folder, char **error);
/* Whether its closing files must be just what this fakrun writes from the stored results. */
bool audit_has_our_pages(const struct audit *audit);
/* The first problem as a sentence, or NULL. */
char *audit_first_problem(const struct audit *audit);
void audit_note(struct audit *audit, const char *format, ...) FAK_PRINTF(2);
/* A file of the run, or else NULL and a problem. */
bool audit_read(struct audit *audit, const char *name, struct fak_text *bytes);
cJSON *audit_read_json(struct audit *audit, const char *name);

/* rung.c. Returns the rung's result as its evidence gives it. */
cJSON *audit_rung(struct audit *audit, const struct plan_rung *rung);

/* figures.c. For what an earlier version wrote. These add to `corrections` and `not_checked`.
 * `rung` is NULL for a file that closes the run. */
void compare_figures(struct audit *audit, const char *rung, const char *file, const char *fresh);
void compare_result(struct audit *audit, const char *rung, const char *file, const cJSON *stored,
                    const cJSON *fresh);

/* against.c. Holds the pins against the run's own manifest, or against the auditor's. */
void audit_own_manifest(struct audit *audit);
void audit_against(struct audit *audit, const struct manifest *manifest);

/* compare.c. Each of these adds to `problems`. */
void problem(cJSON *problems, const char *file, const char *field, const char *format, ...)
    FAK_PRINTF(4);
char *problem_text(const cJSON *problem);
/* What an item of a list calls itself: a metric's title, an id or a rung. Empty if nothing. */
char *item_name(const cJSON *item);
char *item_path(const char *list, const cJSON *item, size_t index); /* "LIST[NAME or INDEX]" */
/* Names each field in which a stored value differs from what `authority` gives. */
void compare_json(cJSON *problems, const char *file, const char *field, const cJSON *stored,
                  const cJSON *expected, const char *authority);
/* Holds a listing of hashes against what `authority` says that it should be. */
void compare_files(cJSON *problems, const char *prefix, const cJSON *actual, const cJSON *expected,
                   const char *authority);

#endif
