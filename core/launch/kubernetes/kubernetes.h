/* Runs a battery as a Job, beside a deployment that exists already. It starts no service there, and
 * reaches the cluster only through the user's kubectl. */
#ifndef CORE_LAUNCH_KUBERNETES_KUBERNETES_H
#define CORE_LAUNCH_KUBERNETES_KUBERNETES_H

#include "core/launch/launcher.h"

#define RUNS_MOUNT "/runs"
#define RUNS_VOLUME "runs"
#define FOLDER_ANNOTATION "fakrun/folder" /* of a Job: its run's folder under RUNS_MOUNT */
#define READER_ANNOTATION "fakrun/reader" /* of its ConfigMap, which has the folder too */

extern const struct launcher kubernetes_launcher;

/* kubernetes.c. A mistake at that key of the table, or at the table. */
void kubernetes_refuse(const struct launch_settings *settings, const char *key, const char *format,
                       ...) FAK_PRINTF(3);
bool kubernetes_finds_pods(const struct plan *plan);

/* inputs.c. The manifest and its inputs, each of which the pod has at the path that it has here. */
struct cargo {
    cJSON *texts, *binaries; /* a ConfigMap's data and binaryData */
    cJSON *items, *mounts;   /* of its volume */
    cJSON *claims;           /* path: the claim that is mounted there */
    size_t bytes;
};

#define AUTO_CARGO __attribute__((cleanup(cargo_free)))
#define INPUTS_VOLUME "inputs"

bool cargo_load(struct cargo *cargo, const struct submission *submission, char **error);
void cargo_free(struct cargo *cargo);

/* objects.c */
char *job_name_for(const char *out);
/* All that the Job needs, and last the Job, whose run will be in `folder` on the claim. */
cJSON *job_objects(const struct submission *submission, const struct cargo *cargo, const char *name,
                   const char *folder);
/* A pod that does nothing but hold that Job's claim. */
cJSON *reader_pod(const cJSON *job, const char *name);

/* kubectl.c. Where a member is empty, kubectl's own setting holds. kubectl prints its own errors.
 */
struct cluster {
    const char *context, *namespace;
};

bool kubectl_is_installed(const char *command); /* complains if not */
/* `input` may be NULL, and `output_fd` -1 to drop the output. */
bool kubectl(struct cluster cluster, const char *const *words, const cJSON *input, int output_fd);
char *kubectl_text(struct cluster cluster, const char *const *words); /* NULL if it fails */
/* `*job` is NULL if there is none. */
bool kubectl_get_job(struct cluster cluster, const char *name, cJSON **job);
/* The same, but for a Job that was deleted, an ended one made up from its ConfigMap: that is enough
 * to fetch or resume the run, which is still on the claim. */
bool kubectl_recall_job(struct cluster cluster, const char *name, cJSON **job);
/* The words and the cluster's flags, as a user would type them. */
char *cluster_command(struct cluster cluster, const char *const *words);

/* job.c */
int kubernetes_submit(const struct submission *submission);
const cJSON *job_ending(const cJSON *job); /* its condition Complete or Failed, or NULL */
const char *job_folder(const cJSON *job);  /* NULL unless fakrun submitted it */

/* wait.c. Returns the run's exit code. */
int job_wait(struct cluster cluster, const char *name);

/* fetch.c. Writes the Job's run to `tar_fd`. Returns the exit code, having complained. */
int job_fetch(struct cluster cluster, const char *name, int tar_fd);

#endif
