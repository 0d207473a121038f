/* A server from the manifest, a [[service]] or a gateway's [[arm]], from its start to its stop. */
#ifndef CORE_PROCESS_SERVICE_H
#define CORE_PROCESS_SERVICE_H

#include "core/base/failure.h"
#include "core/process/process.h"

#define SERVICE_TIMEOUT_S 60

struct service_request {
    const char *title; /* `service "engine"` */
    const cJSON *keys; /* command, ready, env, files, timeout_s, with variables resolved */
    int port;
    bool awaits_port;             /* without `ready`, it is ready once the port answers */
    const char *upstream;         /* for @UPSTREAM@, or NULL */
    const char *folder;           /* the manifest's */
    const char *run_folder, *log; /* the log's path is inside the run's folder */
    const char *rank;             /* for @RANK@, or NULL */
    int passed_fd;                /* becomes its descriptor 3; 0 for none */
    bool is_remote;               /* its port is on other machines, or shared with other ranks */
    struct stopping stopping;
    /* Opens a line in its log that says why a part of it has failed; may be NULL. */
    const char *failure_mark;
    /* In a trial, the socket that listens in the upstream's place, or 0. Nothing answers there, so
     * a gateway that connects to it has got as far as it can, and counts as ready. */
    int upstream_listener;
};

struct service {
    char *title, *log; /* NULL unless it has been started and not stopped */
    int log_fd;
    struct process process;
    const char *failure_mark;
    off_t log_start; /* the log's size at this start */
};

/* False, as pending, if its program is absent. */
bool service_is_installed(const struct service_request *request, struct failure *failure);
/* Returns once it is ready. Stop it either way. */
bool service_start(struct service *service, const struct service_request *request,
                   struct failure *failure);
/* False, with the end of its log, if it has died. */
bool service_is_alive(struct service *service, struct failure *failure);
void service_stop(struct service *service);

#endif
