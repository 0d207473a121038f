#ifndef SWEBENCH_COMPARE_H
#define SWEBENCH_COMPARE_H

#include <fakrun/dataset.h>
#include <fakrun/evidence.h>
#include <fakrun/load.h>
#include <fakrun/steps.h>

#define PREFLIGHT_FILE "evidence/preflight.json"
#define PREFLIGHT_SHAPE                                                                            \
    "{items: [{id: text, ok: bool, detail: text, remedy?: text}], versions: {agent: text|null}, "  \
    "arms: [{id: text, endpoint: text, model: text, self_test: {}}]}"
/* A line for each task and arm. A task is a unit. A run that stopped may lack this and the next. */
#define TASKS_FILE "evidence/tasks.jsonl"
#define TASK_SHAPE                                                                                 \
    "?{id: text, arm: text, wall_ns: count, digest: {patch: text|null, patch_bytes: count, "       \
    "submission: text, exit_status: text|null, agent_version: text|null, settings: text, "         \
    "replies: count, format_errors: count, tool_calls: count, prompt_tokens: number|null, "        \
    "completion_tokens: number|null, timed_replies: count, reply_s: number, verdicts: {*: "        \
    "count}, unsafe: [text], simulated: bool, container_errors@2: count, verdict_kinds@2: {*: "    \
    "count}}}"
/* A line for each arm. The lists are those that the harness wrote, if it did. */
#define GRADES_FILE "evidence/grades.jsonl"
#define GRADE_SHAPE                                                                                \
    "?{arm: text, run_id: text, exit_code: int, wall_ns: count, digest: {submitted_ids?: [text], " \
    "resolved_ids?: [text], empty_patch_ids?: [text], error_ids?: [text], infra_failure_ids?: "    \
    "[text], tasks: {*: {patch?: text, resolved?: bool, fault?: text}}}}"

/* What the agent and the harness wrote, from which each digest can be made again. */
#define TASK_FOLDER "private/tasks/%s"                    /* the task */
#define PREDICTION_FILE TASK_FOLDER "/%s/preds.json"      /* and the arm */
#define TRAJECTORY_FILE TASK_FOLDER "/%s/%s/%s.traj.json" /* and the task twice more */
#define GRADE_FOLDER "private/grades/%s"                  /* the arm */
#define GRADE_LOG GRADE_FOLDER "/harness.log"
#define SUMMARY_FILE GRADE_FOLDER "/%s.%s.json" /* and the arm again, and the run id */

/* It holds nothing. A check that is named for it costs a resumed run no task. */
#define GRADING_UNIT "grading"

/* In the scratch folder while the harness runs: the names that its containers get, a line each. */
#define GRADERS_FILE "graders.txt"
#define PROBE_TIMEOUT_S 120

#define ARM_COUNT 2
#define BUDGET_OPTIONS                                                                             \
    FAK_LIST("agent_workers", "task_timeout_s", "step_limit", "grading_workers", "grade_timeout_s")
#define AGENT_PACKAGE "mini-swe-agent"
#define HARNESS_PACKAGE "swebench"
#define HARNESS_MODULE "swebench.harness.run_evaluation"
#define HOW_TO_EXPORT                                                                              \
    "python -c \"import datasets; datasets.load_dataset('SWE-bench/SWE-bench_Verified', "          \
    "split='test').to_json('verified.jsonl')\""

/* fixture.c */
void fixture_write(struct fak_text *rows);

/* selection.c. The dataset stays empty when none is given. `*option` is the one at fault. */
bool dataset_load(const struct fak_given *given, struct fak_dataset *dataset, char **error);
cJSON *selection_make(const struct fak_given *given, const struct fak_dataset *dataset,
                      const char **option, char **error);
/* One of this rung's own pins. */
cJSON *pinned(const struct fak_given *given, const char *name);

/* unsafe.c */
struct unsafe;

#define AUTO_UNSAFE __attribute__((cleanup(unsafe_free)))

cJSON *unsafe_patterns(const struct fak_given *given);
struct unsafe *unsafe_new(const cJSON *patterns, char **error);
const char *unsafe_match(const struct unsafe *unsafe, const char *command); /* the pattern */
void unsafe_free(struct unsafe **unsafe);

/* verdicts.c. What a gateway says of one task's calls and results, in its replies' `fak` objects.
 */
struct verdicts {
    cJSON *notable; /* "KIND REASON": count, for each kind that may alter a call or a result */
    cJSON *kinds;   /* KIND: count, for all kinds; NULL in evidence of schema 1 */
    cJSON *seen;
};

struct verdicts verdicts_new(bool all_kinds);
void verdicts_add(struct verdicts *verdicts, const cJSON *fak);
bool is_block(const char *name); /* of a kind, or of a member of `notable` */
bool leaves_unchanged(const char *kind);

/* source.c */
struct source {
    const char *folder;              /* the rung's, while it runs */
    const struct fak_sealed *sealed; /* afterwards */
    size_t wanted, found;            /* of the files that were asked for */
};

cJSON *source_json(struct source *source, const char *format, ...) FAK_PRINTF(2); /* or NULL */
bool source_bytes(struct source *source, const char *folder, const char *name,
                  struct fak_text *text);
cJSON *hash_of(const char *bytes, size_t size); /* null for NULL */

/* trajectory.c and harness_report.c. A digest has the numbers and hashes in the private files, free
 * of their text. The run records it, so that a public copy can be recomputed, and verify makes it
 * again from the same files. */
char *patch_submitted(struct source *source, const char *id, const char *arm); /* or NULL */
cJSON *task_digest(struct source *source, const struct unsafe *unsafe, const char *id,
                   const char *arm);
cJSON *grade_digest(struct source *source, const cJSON *selection, const char *arm,
                    const char *run_id);

/* What the run step shares. */
struct job {
    const struct fak_run *host;
    struct fak_dataset dataset;
    cJSON *selection;
    cJSON *run_args; /* for the agent's containers, from agent_config; the preflight reads them */
    char *python, *scratch, *folder;
    int cleaner;
    const struct fak_arm *arms[ARM_COUNT];
};

/* workspace.c */
bool job_open(struct job *job, const struct fak_run *host);
void job_close(struct job *job);
bool job_fail(const struct job *job, const char *format, ...) FAK_PRINTF(2); /* returns false */
/* A column of a selected task, or NULL. */
char *task_text(const struct job *job, const char *id, const char *column);
/* Writes a file and its folders. False after calling `fail`. */
bool job_write(const struct job *job, const char *path, const char *text);
void containers_remove(const struct job *job, const cJSON *names);
/* Starts a program whose arguments and added environment are arrays of text. */
int job_spawn(const struct job *job, const cJSON *argv, const cJSON *env, const char *folder,
              const char *log);

/* tools.c. These serve prepare and run alike. */
struct preflight {
    const struct fak_given *given;
    const char *(*capture)(const char *const *argv, double timeout_s, int *exit_code);
    const char *python;
    const struct fak_dataset *dataset;
    const cJSON *selection;
    cJSON *items; /* as in PREFLIGHT_FILE */
    bool ok;
};

void add_item(struct preflight *preflight, const char *id, bool ok, const char *remedy,
              const char *format, ...) FAK_PRINTF(5);
/* Adds to `versions`, and returns the run_args of agent_config, or NULL. */
cJSON *probe_tools(struct preflight *preflight, cJSON *versions);
char *describe_missing(const cJSON *items); /* with the remedies; "" if nothing is */

/* preflight.c. Records it, and returns whether all is there. The job's arms may be NULL. */
bool preflight_run(struct job *job);
/* The part that needs no arm, so that no model is loaded for a comparison that can't run. */
void preflight_early(const struct fak_prepare *host, const struct fak_dataset *dataset,
                     const cJSON *selection);

/* agent.c */
int agent_start(const struct job *job, const char *id, const struct fak_arm *arm);
void agent_clean_up(const struct job *job, const char *id, const struct fak_arm *arm);

/* tasks.c and grade.c. Each returns false after calling `fail`. */
bool tasks_run(const struct job *job);
bool grade_arm(const struct job *job, const char *arm);

/* outcome.c. The evidence, put together by arm and task. */
struct outcome {
    const char *id;
    const cJSON *record, *digest; /* of TASKS_FILE; NULL if the task did not run */
    const cJSON *graded;          /* its entry in the grade's digest */
    bool resolved;
};

struct side {
    const char *arm;
    const cJSON *grade, *digest; /* of GRADES_FILE */
    struct outcome *outcomes;    /* in the order of the selection, ended by {0} */
    size_t records;              /* in TASKS_FILE, of any task */
};

struct comparison {
    cJSON *selection, *tasks, *grades;
    size_t count;
    struct side sides[ARM_COUNT];
};

#define AUTO_COMPARISON __attribute__((cleanup(comparison_free)))

struct comparison comparison_load(const struct fak_verify *host);
void comparison_free(struct comparison *comparison);
/* Whether a server or a container failed it, and not the model or a budget. */
bool is_cut_short(const struct outcome *task);

/* checks.c. Returns whether the figures can stand. */
bool check_comparison(const struct fak_verify *host, const struct comparison *comparison,
                      const char *agent_version);
/* Reads the private files, and so comes last. */
void check_sources(const struct fak_verify *host, const struct comparison *comparison);

/* figures.c. Each reports metrics, and returns its part of compare.json. */
cJSON *arm_figures(const struct fak_verify *host, const struct side *side, size_t count);
cJSON *paired_figures(const struct fak_verify *host, const struct comparison *comparison);

int compare_verify(const struct fak_verify *host);
int compare_emit(const struct fak_emit *host);

#endif
