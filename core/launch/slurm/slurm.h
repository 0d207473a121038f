/* Slurm: a battery as one job, and a service as one step across that job's nodes. */
#ifndef CORE_LAUNCH_SLURM_SLURM_H
#define CORE_LAUNCH_SLURM_SLURM_H

#include "core/launch/launcher.h"

#define RANK_ARGUMENT "--rank"

/* slurm.c */
extern const struct launcher slurm_launcher;
double slurm_time_s(const char *text); /* NaN unless it is a time limit as sbatch takes it */
/* SIGTERM comes so long before the limit, so that the run stops cleanly and can resume. */
double slurm_notice_s(double limit_s);

/* nodes.c. [{name, address}] of the job that this process is in; empty outside one. */
const cJSON *slurm_nodes(void);
/* Binds ${ID.hosts} and ${ID.host.N}, if the job has enough nodes. */
void slurm_bind_hosts(cJSON *bindings, const struct plan_service *service);

/* ranks.c. Starts a service through srun, and returns once it is ready. */
bool ranks_start(struct service *service, const struct service_request *request,
                 struct failure *failure);
void ranks_finish(void); /* removes the container that they ran in */
/* What srun starts on each node. */
int rank_main(void);

/* job.c */
int slurm_submit(const struct submission *submission);

#endif
