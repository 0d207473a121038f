/* What runs on each node. Prefill's nodes come first, and decode's first also has the router. */
#include <math.h>

#include "fakrun/display.h"
#include "plugins/llmd/llmd.h"

#define STAND_INS                                                                                  \
    "vllm-router stands in for llm-d's endpoint picker, sidecar and Envoy, and vLLM's CPU build "  \
    "for the GPUs. So these figures say nothing of llm-d's own speed"

enum {
    ENGINE_TIMEOUT_S = 4 * 3600, /* a service's own timeout_s comes first */
    PROXY_TIMEOUT_S = 60,
    ENVOY_TIMEOUT_S = 120,
};

struct node {
    const struct deployment *deployment;
    const struct site *site;
    const struct role *role;
    int rank;
    int place; /* among the nodes that make its engine, from their leader at 0 */
};

static int port_at(const struct node *node, enum port port)
{
    return port_of(node->deployment, node->site, port, node->rank);
}

FAK_PRINTF(3) static void add(cJSON *argv, const char *flag, const char *format, ...)
{
    FAK_FORMATTED(value, format);
    if (flag)
        fak_json_push(argv, fak_json("%s", flag));
    fak_json_push(argv, fak_json("%s", value));
}

static int ranks_here(const struct node *node)
{
    return local_ranks(node->deployment, node->role);
}

/* vLLM refuses that mode for one rank, which has a port of its own in any case. */
static bool is_multi_port(const struct node *node)
{
    return ports_on(node->deployment, node->rank) > 1;
}

/* Without data parallelism, only an engine's first node has a server. */
static bool is_headless(const struct node *node)
{
    return !node->role->expert_parallel && node->place > 0;
}

static void add_parallelism(const struct node *node, cJSON *argv)
{
    const char *leader = host_of(node->site, node->rank - node->place);
    add(argv, "--tensor-parallel-size", "%d", node->role->tp);
    if (node->role->expert_parallel) {
        if (!is_multi_port(node))
            add(argv, "--api-server-count", "%d", 4);
        add(argv, NULL, "--enable-expert-parallel");
        add(argv, "--data-parallel-size", "%d", node->role->dp_size);
    }
    if (is_multi_port(node)) {
        add(argv, NULL, "--data-parallel-multi-port-external-lb");
        add(argv, "--data-parallel-supervisor-port", "%d", port_at(node, SUPERVISOR_PORT));
    } else if (node->role->span > 1 && node->role->expert_parallel) {
        add(argv, NULL, "--data-parallel-hybrid-lb");
    }
    if (is_multi_port(node) || (node->role->span > 1 && node->role->expert_parallel))
        add(argv, "--data-parallel-size-local", "%d", ranks_here(node));
    if (node->role->span > 1 && node->role->expert_parallel) {
        add(argv, "--data-parallel-address", "%s", leader);
        add(argv, "--data-parallel-rpc-port", "%d", 5555);
        add(argv, "--data-parallel-start-rank", "%d", node->place * ranks_here(node));
    } else if (node->role->span > 1) {
        add(argv, "--master-addr", "%s", leader);
        add(argv, "--nnodes", "%d", node->role->span);
        add(argv, "--node-rank", "%d", node->place);
    }
    if (is_headless(node))
        add(argv, NULL, "--headless");
}

static double load_timeout_s(const struct node *node)
{
    return fak_json_number(node->deployment->settings, "load-timeout", LOAD_TIMEOUT_S);
}

static cJSON *engine_environment(const struct node *node)
{
    const char *interface = node->site->interface;
    struct fak_figure timeout = fak_figure(ceil(load_timeout_s(node)));
    cJSON *env = fak_json(
        "{VLLM_USE_DEEP_GEMM: '1', VLLM_SKIP_P2P_CHECK: '1', VLLM_RANDOMIZE_DP_DUMMY_INPUTS: '1', "
        "VLLM_ENGINE_READY_TIMEOUT_S: %s, VLLM_NIXL_SIDE_CHANNEL_HOST: %s, "
        "UCX_TLS: 'cuda_copy,cuda_ipc,rc', GLOO_SOCKET_IFNAME: %s, NCCL_SOCKET_IFNAME: %s, "
        "LIBRARY_PATH: '/usr/local/cuda/lib64/stubs:/usr/lib64:/usr/lib/x86_64-linux-gnu'}",
        timeout.text, host_of(node->site, node->rank), interface, interface);
    FAK_AUTO_JSON cJSON *on_cpu = /* where nodes may share a machine, and have no sidecar */
        fak_json("{VLLM_NIXL_SIDE_CHANNEL_PORT: %s, VLLM_HOST_IP: %s, UCX_NET_DEVICES: %s}",
                 fak_figure(port_at(node, SIDECAR_PORT)).text, host_of(node->site, node->rank),
                 interface);
    fak_json_merge(env, runs_on_cpu(node->deployment->settings) ? on_cpu : NULL);
    FAK_AUTO_JSON cJSON *wide =
        fak_json("{NVIDIA_GDRCOPY: 'enabled', NVSHMEM_REMOTE_TRANSPORT: 'ibgda', "
                 "NVSHMEM_IB_ENABLE_IBGDA: 'true', "
                 "NVSHMEM_SYMMETRIC_SIZE: '16G', NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME: %s}",
                 interface);
    fak_json_merge(env, node->role->span > 1 && node->role->expert_parallel ? wide : NULL);
    fak_json_merge(env, node->role->env);
    return env;
}

static cJSON *process_of(const struct node *node, const char *name, cJSON *argv, enum port port,
                         const char *route, int timeout_s)
{
    const char *host = port < FRONT_PORT ? host_of(node->site, node->rank) : "127.0.0.1";
    FAK_AUTO char *ready = fak_format("%s%s:%d%s", route ? "http://" : "", host,
                                      port_at(node, port), fak_or(route, ""));
    return fak_json("{name: %s, argv: %p, env: {}, ready: %s, timeout_s: %d}", name, argv,
                    is_headless(node) ? NULL : ready, timeout_s);
}

static cJSON *engine_of(const struct node *node)
{
    const struct deployment *deployment = node->deployment;
    const char *model = fak_or(deployment->model, "MODEL");
    cJSON *argv = fak_json("['vllm', 'serve', %s]",
                           fak_or(fak_json_text(deployment->settings, "weights"), model));
    add(argv, "--port", "%d", port_at(node, ENGINE_PORT));
    add(argv, "--served-model-name", "%s", model);
    add(argv, "--trust-remote-code", "--disable-access-log-for-endpoints=/health,/metrics");
    add_parallelism(node, argv);
    add(argv, "--kv_transfer_config",
        "{\"kv_connector\":\"NixlConnector\",\"kv_role\":\"%s\",\"kv_load_failure_policy\":"
        "\"fail\"%s}",
        node->role->kv_role,
        runs_on_cpu(deployment->settings) ? ",\"kv_buffer_device\":\"cpu\"" : "");
    if (runs_on_cpu(deployment->settings))
        add(argv, "--host", "%s", host_of(node->site, node->rank));
    FAK_EACH (word, node->role->words)
        add(argv, NULL, "%s", word->valuestring);
    cJSON *process =
        process_of(node, "vllm", argv, is_multi_port(node) ? SUPERVISOR_PORT : ENGINE_PORT,
                   "/health", (int)fmin(fmax(ENGINE_TIMEOUT_S, load_timeout_s(node)), 1e9));
    fak_json_set(process, "env", engine_environment(node));
    return process;
}

static cJSON *sidecar_of(const struct node *node)
{
    cJSON *argv = fak_json("['pd-sidecar']");
    add(argv, NULL, "--port=%d", port_at(node, SIDECAR_PORT));
    add(argv, NULL, "--vllm-port=%d", port_at(node, ENGINE_PORT));
    add(argv, "--kv-connector=nixlv2", "--secure-proxy=false");
    add(argv, NULL, "--enable-prefiller-sampling");
    if (is_multi_port(node))
        add(argv, NULL, "--data-parallel-size=%d", ranks_here(node));
    return process_of(node, "sidecar", argv, SIDECAR_PORT, NULL, PROXY_TIMEOUT_S);
}

static void add_router(const struct node *node, cJSON *processes)
{
    const struct site *site = node->site;
    cJSON *picker = fak_json("['epp', '--pool-name=epp', '--pool-namespace=inferencex']"),
          *envoy = fak_json("['envoy']");
    add(picker, NULL, "--config-file=%s/epp.yaml", site->folder);
    add(picker, NULL, "--grpc-port=%d", port_at(node, PICKER_PORT));
    add(picker, NULL, "--grpc-health-port=%d", port_at(node, PICKER_HEALTH_PORT));
    add(picker, NULL, "--metrics-port=%d", port_at(node, PICKER_METRICS_PORT));
    add(picker, NULL, "--secure-serving=false");
    add(envoy, "--config-path", "%s/envoy.yaml", site->folder);
    fak_json_push(processes, process_of(node, "epp", picker, PICKER_PORT, NULL, PROXY_TIMEOUT_S));
    fak_json_push(processes,
                  process_of(node, "envoy", envoy, ADMIN_PORT, "/ready", ENVOY_TIMEOUT_S));
}

/* As plain replicas, each engine computes its own prompts, which the witness must notice. */
static cJSON *stand_in_router(const struct node *node)
{
    const struct deployment *deployment = node->deployment;
    bool are_replicas = fak_equal(fak_json_text(deployment->settings, "runtime"), "cpu-replicas");
    const char *host = host_of(node->site, node->rank);
    cJSON *argv =
        fak_json("['vllm-router', '--policy=round_robin', '--prometheus-host=127.0.0.1']");
    add(argv, NULL, "--prometheus-port=%d", port_at(node, PICKER_METRICS_PORT));
    add(argv, NULL, "--host=%s", host);
    add(argv, NULL, "--port=%d", port_at(node, FRONT_PORT));
    add(argv, NULL, "--worker-startup-check-interval=1");
    add(argv, NULL, "%s", are_replicas ? "--worker-urls" : "--vllm-pd-disaggregation");
    for (int rank = 0; rank < deployment->nodes; rank++) {
        FAK_AUTO char *flag = fak_format("--%s", role_of(deployment, rank)->name);
        add(argv, are_replicas ? NULL : flag, "http://%s:%d", host_of(node->site, rank),
            port_of(deployment, node->site, ENGINE_PORT, rank));
    }
    FAK_AUTO char *ready = fak_format("http://%s:%d/health", host, port_at(node, FRONT_PORT));
    return fak_json("{name: 'vllm-router', argv: %p, env: {}, ready: %s, timeout_s: %d}", argv,
                    ready, ENGINE_TIMEOUT_S);
}

static cJSON *node_json(const struct node *node)
{
    bool decodes = node->role != node->deployment->roles;
    cJSON *processes = fak_json("[%p]", engine_of(node));
    bool on_cpu = runs_on_cpu(node->deployment->settings),
         routes = node->rank == node->deployment->roles[PREFILL].nodes;
    if (decodes && !is_headless(node) && !on_cpu)
        fak_json_push(processes, sidecar_of(node));
    if (routes && on_cpu)
        fak_json_push(processes, stand_in_router(node));
    else if (routes)
        add_router(node, processes);
    return fak_json(
        "{rank: %d, host: %s, role: %s, kv_role: %s, dp_size: %d, dp_address: %s, start_rank: %d, "
        "port: %g, ports: %d, processes: %p}",
        node->rank, host_of(node->site, node->rank), node->role->name, node->role->kv_role,
        node->role->dp_size, host_of(node->site, node->rank - node->place),
        node->role->expert_parallel ? node->place * ranks_here(node) : 0,
        is_headless(node) ? 0.0 : port_at(node, decodes ? SIDECAR_PORT : ENGINE_PORT),
        ports_on(node->deployment, node->rank), processes);
}

const char *indivisible(const struct deployment *deployment, const struct role *role)
{
    if (role->nodes % role->workers)
        return "its nodes can't be shared evenly among its workers";
    if (role->expert_parallel)
        return deployment->gpus_per_node % role->tp ? "its tp does not divide a node's GPUs" : NULL;
    return role->tp != role->span * deployment->gpus_per_node
               ? "without expert parallelism, its tp must be all of a worker's GPUs"
               : NULL;
}

cJSON *plan_make(const struct deployment *deployment, const struct site *site, char **error)
{
    FAK_AUTO_JSON cJSON *nodes = fak_json("[]");
    int rank = 0;
    if (fak_json_size(site->hosts) != (size_t)deployment->nodes ||
        (site->base_port && deployment->nodes > PORT_ROOM))
        return FAK_FAIL_NULL(
            error,
            "the deployment has %d nodes; --hosts must list as many, and --base-port allows %d",
            deployment->nodes, PORT_ROOM);
    for (const struct role *role = deployment->roles; role < deployment->roles + ROLES; role++) {
        if (indivisible(deployment, role))
            return FAK_FAIL_NULL(error, "%s:%d: %s: %s", deployment->recipe.path,
                                 line_of(role->keys), role->name, indivisible(deployment, role));
        for (int i = 0; i < role->nodes; i++)
            fak_json_push(
                nodes, node_json(&(struct node){deployment, site, role, rank++, i % role->span}));
    }
    bool on_cpu = runs_on_cpu(deployment->settings);
    cJSON *files = on_cpu ? fak_json("{}") : router_files(deployment, site, nodes),
          *arms = fak_json("[]");
    FAK_EACH (arm, deployment->arms)
        fak_json_push(arms, fak_json_pick(arm, FAK_LIST("scenario", "spec_decoding", "concurrency",
                                                        "recipe")));
    return fak_json(
        "{model: %s, image: %s, gpus: %d, arms: %p, nodes: %p, files: %p, stand_ins?: %s}",
        fak_or(deployment->model, "MODEL"), deployment->image, on_cpu ? 0 : deployment->gpus, arms,
        FAK_TAKE(nodes), files, on_cpu ? STAND_INS : NULL);
}

cJSON *plan_on_paper(const struct deployment *deployment, char **error)
{
    FAK_AUTO_JSON cJSON *hosts = fak_json("[]");
    for (int rank = 0; rank < deployment->nodes; rank++)
        fak_json_push_format(hosts, "NODE%d", rank);
    return plan_make(deployment, &(struct site){hosts, "INTERFACE", "FILES"}, error);
}
