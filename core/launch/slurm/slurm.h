/* Slurm: a battery as one job, and a service as one step across that job's nodes. */
#ifndef CORE_LAUNCH_SLURM_SLURM_H
#define CORE_LAUNCH_SLURM_SLURM_H

#include "core/battery/battery.h"
#include "core/process/service.h"

#define RANK_ARGUMENT "--rank"

/* nodes.c. [{name, address}] of the job that this process is in; empty outside one. */
cJSON *slurm_nodes(void);
/* Binds ${ID.hosts} and ${ID.host.N} for a service with `nodes`, if the job has that many. */
void slurm_bind_hosts(cJSON *bindings, const cJSON *service, const cJSON *nodes);

/* ranks.c. Starts a service with `nodes` through srun, and returns once it is ready. */
bool ranks_start(struct service *service, const struct service_request *request, const cJSON *nodes,
                 struct failure *failure);
/* What srun starts on each node. */
int rank_main(void);

/* job.c */
struct job {
    cJSON *sbatch; /* its arguments, the script last */
    char *script_path, *secrets_path, *log_path;
    struct fak_text script, secrets;
};

#define AUTO_JOB __attribute__((cleanup(job_free)))

/* `out` and `manifest_path` are absolute. `flags` are those of `fakrun submit`. */
struct job job_for(const struct manifest *manifest, const char *manifest_path, const char *out,
                   const cJSON *flags);
void job_free(struct job *job);

/* SIGTERM comes so long before the limit, so that the run stops cleanly and can resume. */
double slurm_notice_s(double limit_s);

#endif
