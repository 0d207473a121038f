/* A run folder, as the run writes it and as `fakrun verify` reads it. Both draw their conclusions
 * with the functions here, which is why they agree. */
#ifndef CORE_RECORD_RECORD_H
#define CORE_RECORD_RECORD_H

#include "core/catalog.h"
#include "core/process/failure.h"

#define RUN_FORMAT 1

#define CHECKSUMS_FILE "SHA256SUMS"
#define FINAL_CHECK_FILE "final-check.json"

struct record {
    char *folder;   /* absolute */
    cJSON *run;     /* run.json */
    cJSON *seals;   /* rung id: seal.json */
    cJSON *results; /* rung id: result.json */
};

#define AUTO_RECORD __attribute__((cleanup(record_free)))

void record_free(struct record *record);
char *record_path(const struct record *record, const char *format, ...) FAK_PRINTF(2);
const cJSON *record_pins(const struct record *record);
const cJSON *record_rungs(const struct record *record); /* as pinned, in the order of running */
bool record_passed(const struct record *record, const char *rung);

/* seal.c. The part of a seal that ties it to this run: ids, options, pins and dependencies. */
cJSON *seal_binding(const struct record *record, const cJSON *rung);
/* Adds the binding and the hashes of the evidence to `facts`, which it takes over, and writes it.
 */
bool seal_write(struct record *record, const cJSON *rung, cJSON *facts, char **error);
/* Whether the plugin's verify is run: unless the rung was stopped, or if it broke after finishing
 * some units, whose figures are then still reported. */
bool seal_is_assessed(const cJSON *seal);
/* Of a rung folder's listing, the files that its seal covers. */
cJSON *seal_covered(const cJSON *listing);

/* meetings.c. What a run step met at its arms, for the seal; first sights go into run.json. */
cJSON *meetings_collect(struct record *record, const cJSON *opened, const cJSON *replies);
bool meetings_simulated(const cJSON *meetings);
/* Appends the checks that hold those meetings against the pins. */
void meetings_check(const struct record *record, const cJSON *meetings, cJSON *checks);

/* assess.c. Runs a sealed rung's verify and emit. */
struct assessment {
    cJSON *result;
    cJSON *emitted; /* file: SHA-256 */
    struct failure failure;
};

#define AUTO_ASSESSMENT __attribute__((cleanup(assessment_free)))

/* `inputs` has the absolute paths of the file options in the run itself, where emit writes. It is
 * NULL offline, where nothing is written. `plugin` is used only if the seal is assessed. */
struct assessment assess(const struct record *record, const cJSON *rung,
                         const struct plugin *plugin, const cJSON *inputs);
void assessment_free(struct assessment *assessment);

/* gate.c. final-check.json, from the results. */
cJSON *gate_decide(const struct record *record);
int gate_exit_code(const cJSON *final_check);
/* gate_files.c. {name: text} of the files that state it. */
cJSON *gate_files(const struct record *record, const cJSON *final_check);

#endif
