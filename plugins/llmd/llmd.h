/* A prefill/decode deployment of vLLM behind llm-d's router, from a recipe as InferenceX writes it.
 */
#ifndef PLUGINS_LLMD_LLMD_H
#define PLUGINS_LLMD_LLMD_H

#include <sys/types.h>

#include "fakrun/json.h"

/* yaml.c. Every scalar is read as text, and every node knows its line. */
struct source {
    char *path;
    struct fak_text text;
    cJSON *documents;
    const cJSON *root; /* the first of them */
};

#define AUTO_SOURCE __attribute__((cleanup(source_free)))

bool source_read(struct source *source, const char *path, char **error);
void source_free(struct source *source);
int line_of(const cJSON *node);
double number_in(const cJSON *table, const char *key, double fallback); /* NaN if it is no number */
bool is_on(const cJSON *table, const char *key);
/* A copy in which unquoted numbers and booleans are such again. */
cJSON *yaml_typed(const cJSON *node);

/* deployment.c */
#define LOAD_TIMEOUT_S 5400

enum {
    PREFILL,
    DECODE,
    ROLES,
};

struct role {
    const char *name, *kv_role;
    const cJSON *keys, *env; /* the recipe's */
    const cJSON *stated;     /* its keys in the master's arm, or NULL */
    cJSON *words;            /* of its extra-args, with their lines */
    cJSON *speculation;      /* its --speculative-config, or NULL */
    double draft_tokens;     /* 0 when it does not speculate */
    int nodes, workers, tp;
    int span, dp_size; /* the nodes and the data-parallel ranks of one worker */
    bool expert_parallel;
    bool per_rank; /* each data-parallel rank has a port, and the router chooses among them */
};

struct deployment {
    const cJSON *settings; /* named as the flags are */
    struct source recipe, master;
    const cJSON *entry; /* of the master file, or NULL; `arms` is its search space */
    cJSON *arms; /* [{scenario, spec_decoding, speculates, concurrency, recipe, keys, lengths}] */
    const cJSON *arm, *keys; /* the arm that this recipe serves and its keys, or NULL */
    struct role roles[ROLES];
    int nodes, gpus_per_node, gpus;
    const char *model, *image;
};

#define AUTO_DEPLOYMENT __attribute__((cleanup(deployment_free)))

/* Free it either way. */
bool deployment_load(struct deployment *deployment, const char *recipe, const cJSON *settings,
                     char **error);
void deployment_free(struct deployment *deployment);
int local_ranks(const struct deployment *deployment, const struct role *role); /* on one node */
/* Whether vLLM's CPU build and vllm-router stand in for the GPUs and for llm-d's own programs. */
bool runs_on_cpu(const cJSON *settings);

/* The last mention of a flag, spelled with - or _; its value, "" if it has none; and as a number.
 */
const cJSON *flag_word(const cJSON *words, const char *flag);
const char *flag_value(const cJSON *words, const char *flag);
double flag_number(const cJSON *words, const char *flag, double fallback);

/* master.c. Sets `master`, `entry` and `arms`. */
bool master_load(struct deployment *deployment, const char *path, const char *entry, char **error);
/* One of the additional-settings in a role's keys; NaN if it is no number. */
double setting_in(const cJSON *stated, const char *name, double fallback);
char *path_beside(const char *file, const char *name);

/* ports.c */
#define PORT_ROOM 20 /* nodes that can share a machine */

struct site {
    const cJSON *hosts;             /* each node's address */
    const char *interface, *folder; /* `folder` holds the plan's files */
    int base_port;                  /* 0 for the usual ports */
};

enum port {
    ENGINE_PORT,
    SIDECAR_PORT,
    SUPERVISOR_PORT, /* of an engine with a port for each rank */
    FRONT_PORT,
    READY_PORT,
    PICKER_PORT,
    PICKER_HEALTH_PORT,
    PICKER_METRICS_PORT,
    ADMIN_PORT,
};

/* On the node `rank`. An engine and a sidecar have `ports_on` ports in a row, from this one. */
int port_of(const struct deployment *deployment, const struct site *site, enum port port, int rank);
int ports_on(const struct deployment *deployment, int rank);
const char *host_of(const struct site *site, int rank);
const struct role *role_of(const struct deployment *deployment, int rank);

/* plan.c */
#define ENVOY_BREAKER 40000

/* {model, gpus, files, nodes: [{rank, role, kv_role, dp_address, start_rank, processes: [{name,
 * argv, env, ready, timeout_s}]}], stand_ins?}. A `ready` is a URL, or HOST:PORT for a connection
 * alone. */
cJSON *plan_make(const struct deployment *deployment, const struct site *site, char **error);
/* With names that stand for the hosts, the interface and the folder. */
cJSON *plan_on_paper(const struct deployment *deployment, char **error);
/* Why a role's GPUs can't be dealt out as it asks, or NULL. */
const char *indivisible(const struct deployment *deployment, const struct role *role);

/* router.c. {name: document} for the endpoint picker and Envoy. */
cJSON *router_files(const struct deployment *deployment, const struct site *site,
                    const cJSON *nodes);

/* runtime.c. A process of the plan as it is started: bare, in a container, or simulated. */
cJSON *runtime_command(const struct deployment *deployment, const struct site *site,
                       const cJSON *plan, int rank, const cJSON *process);

char *program_path(const cJSON *settings, const cJSON *process);
/* A command that exits with 0 if a router's program can start there, or else with one of these. */
enum {
    FILES_UNSEEN = 99,
    CANNOT_EXECUTE = 126,
    NOT_FOUND = 127,
};

cJSON *runtime_trial(const struct deployment *deployment, const struct site *site,
                     const cJSON *process);
/* The command that removes what the runtime keeps on a node after its processes, or NULL. */
cJSON *runtime_leftovers(const struct deployment *deployment);

/* trial.c. Finds what would stop a router's program, before the model loads. Returns why, or NULL.
 */
char *trial_objection(const struct deployment *deployment, const struct site *site,
                      const cJSON *process);
pid_t spawn(const cJSON *command);                             /* 0 if it can't be started */
char *take_container_id(const char *folder, const char *name); /* or NULL */

/* Why these settings can't start it, or NULL. */
char *runtime_objection(const cJSON *settings, const char *image);

/* service.c. Why a manifest's service would not deploy what was linted, or NULL. */
char *service_objection(const struct deployment *deployment, const cJSON *service);
/* Why that service's `ready`, or an arm's URLs, would lead nowhere; or NULL. `arm` may be NULL. */
char *address_objection(const struct deployment *deployment, const cJSON *service,
                        const cJSON *arm);

/* Sets those of its flags that change the plan, and that the rung has no option for. */
void service_lend_settings(const cJSON *service, cJSON *settings);

/* lint.c. [{rule, severity, file, line, reason, remedy, waived}] */
cJSON *lint(const struct deployment *deployment);
/* The first finding that stops the deployment, or NULL. */
const cJSON *lint_blocker(const cJSON *findings, bool strict);
char *finding_text(const cJSON *finding);

/* reference.c. [{role, name, ours, theirs}] */
cJSON *reference_differences(const cJSON *plan, const cJSON *paths, char **error);

/* import.c and serve.c */
char *manifest_of(const struct deployment *deployment, char **error);
int serve(const struct deployment *deployment);

#endif
