/* The files of the endpoint picker and of Envoy. They are written as JSON, which is YAML too. */
#include "plugins/llmd/llmd.h"

#define TYPE(name) "type.googleapis.com/envoy.extensions." name

/* The picker refuses keys that it doesn't know, and must be told where the endpoints are. */
static cJSON *picker_config(const struct deployment *deployment, const struct site *site)
{
    cJSON *config = yaml_typed(deployment->recipe.root);
    FAK_AUTO char *path = fak_format("%s/endpoints.yaml", site->folder);
    for (const char *const *key = FAK_LIST("prefill", "decode", "slurm", "image"); *key; key++)
        fak_json_remove(config, *key);
    for (cJSON *plugin = (cJSON *)fak_json_first(fak_json_get(config, "plugins")); plugin;
         plugin = plugin->next) {
        if (!fak_equal(fak_json_text(plugin, "type"), "file-discovery"))
            continue;
        if (!cJSON_IsObject(fak_json_get(plugin, "parameters")))
            fak_json_set(plugin, "parameters", fak_json("{}"));
        fak_json_set(fak_json_edit(plugin, "parameters"), "path", fak_json("%s", path));
    }
    return config;
}

static cJSON *endpoints(const cJSON *nodes)
{
    cJSON *list = fak_json("[]");
    FAK_EACH (node, nodes) {
        int64_t first = fak_json_integer(node, "port", 0),
                ports = fak_json_integer(node, "ports", 1);
        for (int64_t i = 0; i < ports && first; i++) {
            FAK_AUTO_TEXT struct fak_text name = {0};
            fak_text_printf(&name, "%s-%g", fak_json_words(node, "role"),
                            fak_json_number(node, "rank", 0));
            if (ports > 1)
                fak_text_printf(&name, "-rank-%d", (int)i);
            FAK_AUTO char *port = fak_format("%d", (int)(first + i));
            fak_json_push(list,
                          fak_json("{name: %s, namespace: 'inferencex', address: %s, port: %s, "
                                   "labels: {llm-d.ai/role: %s}}",
                                   name.bytes, fak_json_text(node, "host"), port,
                                   fak_json_text(node, "role")));
        }
    }
    return list;
}

static cJSON *address(const char *host, int port)
{
    return fak_json("{socket_address: {address: %s, port_value: %d}}", host, port);
}

static cJSON *breakers(void)
{
    return fak_json(
        "{thresholds: [{max_connections: %d, max_pending_requests: %d, max_requests: %d}]}",
        ENVOY_BREAKER, ENVOY_BREAKER, ENVOY_BREAKER);
}

static cJSON *listener(const struct deployment *deployment, const struct site *site)
{
    cJSON *picking = fak_json(
        "{grpc_service: {envoy_grpc: {cluster_name: 'picker'}}, message_timeout: '1000s', "
        "processing_mode: {request_header_mode: 'SEND', response_header_mode: 'SEND', "
        "request_body_mode: 'FULL_DUPLEX_STREAMED', response_body_mode: 'FULL_DUPLEX_STREAMED', "
        "request_trailer_mode: 'SEND', response_trailer_mode: 'SEND'}, @type: %s}",
        TYPE("filters.http.ext_proc.v3.ExternalProcessor"));
    cJSON *manager = fak_json(
        "{stat_prefix: 'front', stream_idle_timeout: '0s', "
        "route_config: {virtual_hosts: [{name: 'all', domains: ['*'], routes: [{match: "
        "{prefix: '/'}, route: {cluster: 'picked', timeout: '0s', idle_timeout: '0s'}}]}]}, "
        "http_filters: [{name: 'envoy.filters.http.ext_proc', typed_config: %p}, "
        "{name: 'envoy.filters.http.router', typed_config: {@type: %s}}], @type: %s}",
        picking, TYPE("filters.http.router.v3.Router"),
        TYPE("filters.network.http_connection_manager.v3.HttpConnectionManager"));
    return fak_json("{name: 'front', address: %p, filter_chains: [{filters: ["
                    "{name: 'envoy.filters.network.http_connection_manager', typed_config: %p}]}]}",
                    address("0.0.0.0", port_of(deployment, site, FRONT_PORT, 0)), manager);
}

static cJSON *envoy_config(const struct deployment *deployment, const struct site *site)
{
    return fak_json(
        "{admin: {address: %p}, static_resources: {listeners: [%p], clusters: ["
        "{name: 'picked', type: 'ORIGINAL_DST', lb_policy: 'CLUSTER_PROVIDED', "
        "connect_timeout: '60s', circuit_breakers: %p, original_dst_lb_config: "
        "{use_http_header: true, http_header_name: 'x-gateway-destination-endpoint'}}, "
        "{name: 'picker', type: 'STATIC', connect_timeout: '60s', circuit_breakers: %p, "
        "typed_extension_protocol_options: {envoy.extensions.upstreams.http.v3.HttpProtocolOptions:"
        " {explicit_http_config: {http2_protocol_options: {}}, @type: %s}}, load_assignment: "
        "{cluster_name: 'picker', endpoints: [{lb_endpoints: [{endpoint: {address: %p}}]}]}}]}}",
        address("127.0.0.1", port_of(deployment, site, ADMIN_PORT, 0)), listener(deployment, site),
        breakers(), breakers(), TYPE("upstreams.http.v3.HttpProtocolOptions"),
        address("127.0.0.1", port_of(deployment, site, PICKER_PORT, 0)));
}

cJSON *router_files(const struct deployment *deployment, const struct site *site,
                    const cJSON *nodes)
{
    return fak_json("{epp.yaml: %p, endpoints.yaml: {endpoints: %p}, envoy.yaml: %p}",
                    picker_config(deployment, site), endpoints(nodes),
                    envoy_config(deployment, site));
}
