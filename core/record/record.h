/* A run folder, as the run writes it and as `fakrun verify` reads it. Both draw their conclusions
 * with the functions here, which is why they agree. */
#ifndef CORE_RECORD_RECORD_H
#define CORE_RECORD_RECORD_H

#include "core/base/failure.h"
#include "core/plan/plan.h"
#include "core/plan/status.h"
#include "core/process/catalog.h"

#define RUN_FORMAT 1

#define RUN_FILE "run.json"
#define MANIFEST_FILE "manifest.toml"
#define CHECKSUMS_FILE "SHA256SUMS"
#define FINAL_CHECK_FILE "final-check.json"
#define POOLED_FILE "pooled.json"
#define SUPERSEDED_FOLDER "superseded"

#define WITHHELD_MARK "withheld-" /* in a public copy, in place of a host's name or a path */

#define DOCUMENT_MAX_BYTES ((size_t)256 << 20)

struct record {
    char *folder;     /* absolute */
    cJSON *run;       /* run.json */
    cJSON *seals;     /* rung id: seal.json */
    cJSON *results;   /* rung id: result.json */
    struct plan plan; /* of `run` */
};

#define AUTO_RECORD __attribute__((cleanup(record_free)))

void record_free(struct record *record);
/* Takes `run` over, in place of the record's own. It fails as plan_read does; `field` may be NULL.
 */
bool record_set_run(struct record *record, cJSON *run, char **field);
char *record_path(const struct record *record, const char *format, ...) FAK_PRINTF(2);
bool record_passed(const struct record *record, const char *rung);

/* The metric with that title, as fak_metric_title writes it, or NULL. */
const cJSON *result_metric(const cJSON *result, const char *title);
/* Whether this is the copy that `fakrun pack --public` makes, which lacks the private files. */
bool record_is_public(const struct record *record);
/* How many attempts at a rung were set aside. */
int64_t record_superseded(const struct record *record, const char *rung);
/* Of the run folder's listing, the files that belong to no rung and that run.json lists. */
cJSON *record_kept_files(const cJSON *listing);
bool record_write_json(const struct record *record, const char *name, const cJSON *json,
                       char **error);
/* Writes a rung's result.json, and keeps a copy among the results. */
bool record_write_result(struct record *record, const char *rung, const cJSON *result,
                         char **error);

/* seal.c. The part of a seal that ties it to this run: ids, options, pins and dependencies. */
cJSON *seal_binding(const struct record *record, const struct plan_rung *rung);
/* The keys of that binding in which a seal differs. */
cJSON *seal_mismatches(const struct record *record, const struct plan_rung *rung,
                       const cJSON *seal);
/* Writes the binding with `facts`. A `whole` seal also has the hashes of the evidence; one that is
 * not only lets a killed run keep its units. */
bool seal_write(struct record *record, const struct plan_rung *rung, const cJSON *facts, bool whole,
                char **error);
/* Whether the plugin's verify is run: unless the rung was stopped, or if it broke after finishing
 * some units, whose figures are then still reported. */
bool seal_is_assessed(const cJSON *seal);
/* Whether the rung was measured, or broke on the way there. Other seals only hold its place. */
bool seal_is_an_attempt(const cJSON *seal);
/* Programs that a plugin ran write past the host. Their links in a folder become notes of where
 * they led, and their files are masked like any other. Returns its listing after that. */
cJSON *seal_tidy(const char *folder, char **error);
/* Of a rung folder's listing: the files that its seal covers, and those that emit wrote. */
cJSON *seal_covered(const cJSON *listing);
cJSON *seal_uncovered(const cJSON *listing);
bool is_sealed_name(const char *file); /* under evidence/ or private/ */
/* Whether a seal, or one of its units, is older than that. One from the future is too. */
bool is_too_old(const cJSON *dated, double max_age_s);

/* soundness.c. Whether the check failed, and is named "UNIT.something" or "UNIT/something". */
bool check_blames(const cJSON *check, const char *unit);
/* The seal's units that those checks blame, or NULL if a failed one names none of them. */
cJSON *units_to_blame(const cJSON *checks, const cJSON *seal);
/* A rung failed in part if it is FAIL by checks of single units alone, and has a metric of another
 * unit. The second gives those failed units, and NULL for any other rung. */
bool record_failed_in_part(const struct record *record, const char *rung);
cJSON *record_failed_units(const struct record *record, const char *rung);
/* Whether it passed, or failed only in part. */
bool record_has_sound_figures(const struct record *record, const char *rung);
/* Whether its rung passed, or failed in part and not in the unit that it was measured in. */
bool metric_is_sound(const struct record *record, const char *rung, const cJSON *metric);

/* pool.c. One result for all the repeats of that rung, with the metrics that are sound in any:
 *   {rung, of, matrix, plugin, status, reason, evidence, run_id, attempts, identity, repeats, runs,
 *    checks, metrics, notes, caveats, waivers}
 * `runs` has the ids of the repeats that gave a metric, and `checks` only those that failed. */
cJSON *result_pooled(const struct record *record, const struct plan_rung *rung);
/* The record as if each repeated rung had run once and given its pooled result. It is made in
 * `storage`, unless nothing is repeated. */
const struct record *record_pooled(const struct record *record, struct record *storage);
/* Of two results, whether `a` says more about what went wrong than `b`, which may be NULL. */
bool result_is_worse(const cJSON *a, const cJSON *b);

/* inputs.c. {option: [SHA-256, …]} for {option: paths}; null stands for an absent file. */
cJSON *inputs_hash(const cJSON *paths, struct failure *failure);
/* For one member of that. An input that the rung replaced with one of its own `files` has not
 * changed. */
bool input_is_unchanged(const cJSON *hashes, const cJSON *seal, const cJSON *files);

/* arm_observations.c. Adds what a run step met at its arms to `observations`, which go into the
 * seal. */
void arm_observations_collect(cJSON *observations, const cJSON *opened, const cJSON *replies);
/* Puts first sights into run.json's `observed`. */
void arm_observations_record(cJSON *observed, const cJSON *observations);
bool arm_observations_simulated(const cJSON *observations);
/* Appends the checks that hold those observations against the pins. */
void arm_observations_check(const struct record *record, const cJSON *observations, cJSON *checks);

/* identity.c. {field: {value, basis, server_says}}; the basis is "observed" or "declared". */
cJSON *identity_basis(const struct record *record);

/* arm_caveats.c. [{arm, rung, text}]: what the results of earlier rungs say of this one's arms. */
cJSON *arm_caveats_inherited(const struct record *record, const struct plan_rung *rung);
/* Whether the rung's result has just those. */
bool arm_caveats_are_current(const struct record *record, const struct plan_rung *rung);

/* assess.c. Runs a sealed rung's verify and emit. */
struct assessment {
    cJSON *result;
    cJSON *emitted; /* file: SHA-256 */
    struct failure failure;
    char *withheld; /* the private file at which verify ended, so that `result` is only its start */
    cJSON *findings; /* what verify had handed over, or NULL */
};

#define AUTO_ASSESSMENT __attribute__((cleanup(assessment_free)))

/* emit writes its reports under `folder`/RUNG, or nowhere if that is NULL. `inputs` has the
 * absolute paths of the file options that it may replace, and is NULL but in the run itself.
 * `plugin` is used only if the seal is assessed. */
struct assessment assess(const struct record *record, const struct plan_rung *rung,
                         const struct plugin *plugin, const char *folder, const cJSON *inputs);
/* Runs emit for one that verify left unfinished, once its result has been completed. */
void assessment_emit(struct assessment *assessment, const struct record *record,
                     const struct plan_rung *rung, const struct plugin *plugin, const char *folder);
void assessment_free(struct assessment *assessment);
/* Has the plugin write its rows of that kind to `file`, as JSON Lines. */
bool rows_write(const struct record *record, const struct plan_rung *rung,
                const struct plugin *plugin, const char *kind, const char *file, char **error);

/* gate.c. final-check.json, from the results. */
cJSON *gate_decide(const struct record *record);
/* Whether the run's sound figures may be quoted: it is COMPLETE, or would be if its required rungs
 * had not failed in part. */
bool gate_allows_quoting(const cJSON *final_check);
/* Whether another required rung of its combination failed, or that happened to a rung whose figures
 * it rests on. Its own figures may then not be quoted. `id` may be a pooled id. */
bool gate_is_spoiled(const struct record *record, const char *id);
#define SPOILED_TEXT "it rests on a combination in which another required rung did not pass"
int gate_exit_code(const cJSON *final_check);

#endif
