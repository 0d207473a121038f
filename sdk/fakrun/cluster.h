/* What programs that run on the nodes of a Slurm job share. */
#ifndef FAKRUN_CLUSTER_H
#define FAKRUN_CLUSTER_H /* Layer: sdk/net */

#include "fakrun/json.h"

/* Set for a service on nodes: the run's private folder, which every node sees. */
#define FAK_PRIVATE_FOLDER_VARIABLE "FAKRUN_PRIVATE_FOLDER"

/* For each name, an IPv4 address at which the other nodes reach it, or the name if it has none.
 * Debian maps a machine's own name to 127.0.1.1, which this replaces. */
cJSON *fak_node_addresses(const cJSON *names);

/* Pyxis imports an image again for each step, unless the container has a name. This one is the same
 * for one job, `purpose` and image. Such a container may outlive the job, so remove it. */
char *fak_pyxis_name(const char *purpose, const char *image);
cJSON *fak_pyxis_removal(const char *name); /* a command for the node itself */

#endif
