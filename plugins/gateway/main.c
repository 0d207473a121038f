#include <malloc.h>
#include <signal.h>
#include <stdio.h>

#include "fakrun/file.h"
#include "fakrun/flags.h"
#include "fakrun/url.h"
#include "kernels/adjudicator/keys.h"
#include "plugins/gateway/gateway.h"

#define POLICY_MAX_BYTES ((size_t)1 << 20)

static const struct fak_usage usage = {
    .command = "fakrun gateway",
    .summary = "The reference gateway: it quarantines poisoned tool results, judges proposed tool\n"
               "calls, and passes all else through unchanged.",
    .example = "fakrun gateway --listen 127.0.0.1:8080 --upstream http://127.0.0.1:8000/v1",
    .flags =
        (const struct fak_flag[]){
            {"listen", "ADDR", "HOST:PORT to listen on, or a port on loopback", "127.0.0.1:8080"},
            {"upstream", "URL", "the engine's base URL", .required = true},
            {"policy", "FILE", "a fak-policy/v1 file; without one, every tool is allowed"},
            {"allow-unenforced", NULL, "start even if the policy has keys that are not enforced"},
            {"require-key-env", "NAME", "the variable that holds the key which clients must send"},
            {"api-key-env", "NAME", "the variable that holds the upstream's key"},
            {"engine-cache", "ENGINE", "vllm or sglang: reset its cache once for each bad result"},
            {"max-body-mb", "N", "the largest request, in MiB", "64", .numeric = true},
            {"remember-mb", "N",
             "MiB of tool results that passed, kept so as not to screen them again", "16",
             .numeric = true},
            {"idle-timeout", "TIME", "how long a client or the upstream may stay silent", "10m",
             .duration = true},
            {"ca-file", "FILE", "certificates to trust for an HTTPS upstream"},
            {"proxy", "URL", "reach the upstream through this proxy"},
            {"protocols", NULL, "given alone: print the protocols that it takes, and exit"},
            {0},
        },
};

/* Goes on past keys that are not enforced only if asked to, and names them either way. */
static bool tell_unenforced(const char *path, const cJSON *unenforced, bool allowed, char **error)
{
    FAK_AUTO_TEXT struct fak_text list = {0};
    FAK_EACH (key, unenforced)
        fak_text_item(&list, ", ", "\"%s\" (%s)", key->string, key->valuestring);
    if (list.size && !allowed)
        return fak_fail(error,
                        "%s: the gateway does not enforce %s. Remove that from the policy, "
                        "or add --allow-unenforced to start without it",
                        path, list.bytes);
    if (list.size)
        fak_complain(FAK_EXIT_OK, usage.command, "%s: not enforced: %s", path, list.bytes);
    return true;
}

static struct fak_policy *read_policy(const char *path, bool allow_unenforced, char **error)
{
    FAK_AUTO_JSON cJSON *document = fak_file_read_json(path, POLICY_MAX_BYTES, error);
    if (!document)
        return NULL;
    FAK_AUTO char *problem = NULL;
    FAK_AUTO_JSON cJSON *unenforced = fak_policy_set_aside(document, &problem);
    struct fak_policy *policy = unenforced ? fak_policy_new(document, &problem) : NULL;
    if (!policy)
        return FAK_FAIL_NULL(error, "%s: %s", path, problem);
    if (tell_unenforced(path, unenforced, allow_unenforced, error))
        return policy;
    fak_policy_free(policy);
    return NULL;
}

static bool read_key(const cJSON *flags, const char *flag, const char **key, char **error)
{
    const char *variable = fak_json_text(flags, flag);
    *key = variable ? getenv(variable) : NULL;
    return !variable || !fak_is_empty(*key) ||
           fak_fail(error, "--%s takes the name of a variable, and that one is not set", flag);
}

static bool configure(struct gateway *gateway, const cJSON *flags, char **error)
{
    const double mebibyte = 1 << 20, most_mb = 1024, year_s = 365 * 86400.0;
    const char *engine = fak_json_text(flags, "engine-cache"),
               *policy = fak_json_text(flags, "policy");
    double body_mb = fak_json_number(flags, "max-body-mb", 0),
           remembered_mb = fak_json_number(flags, "remember-mb", 0),
           idle_s = fak_json_number(flags, "idle-timeout", 0);
    if (!(body_mb > 0 && body_mb <= most_mb))
        return fak_fail(error, "--max-body-mb must be above 0 and at most %g", most_mb);
    if (!(remembered_mb >= 0 && remembered_mb <= most_mb))
        return fak_fail(error, "--remember-mb must be from 0 to %g", most_mb);
    if (!(idle_s > 0 && idle_s <= year_s))
        return fak_fail(error, "--idle-timeout must be above 0 and at most 365d");
    if (engine && !(gateway->reset_route = reset_route(engine)))
        return fak_fail(error, "--engine-cache is vllm or sglang");
    gateway->max_body_bytes = (size_t)(body_mb * mebibyte);
    gateway->passed = passed_new((size_t)(remembered_mb * mebibyte));
    gateway->upstream.idle_s = idle_s;
    gateway->upstream.counts = &gateway->meters.relay;
    gateway->upstream.withholds_key = fak_json_text(flags, "require-key-env") != NULL;
    gateway->upstream.access = (struct fak_access){.proxy = fak_json_text(flags, "proxy"),
                                                   .ca_file = fak_json_text(flags, "ca-file")};
    return read_key(flags, "require-key-env", &gateway->client_key, error) &&
           read_key(flags, "api-key-env", &gateway->upstream.access.api_key, error) &&
           (!policy || (gateway->policy = read_policy(
                            policy, fak_json_true(flags, "allow-unenforced"), error))) &&
           (gateway->screen = fak_screen_new(error));
}

/* A coarse loop that also merges each turn's changes to what it watches. */
static struct event_base *lean_loop(void)
{
    signal(SIGPIPE, SIG_IGN);
    struct event_config *config = event_config_new();
    event_config_set_flag(config,
                          EVENT_BASE_FLAG_IGNORE_ENV | EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST);
    struct event_base *loop = event_base_new_with_config(config);
    event_config_free(config);
    return loop;
}

/* Else the pages of each long history go back to the kernel, and the next one faults them in. */
static void keep_freed_memory(void)
{
#ifdef M_TRIM_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 16 << 20);
#endif
}

static bool serve(struct gateway *gateway, const char *address, char **error)
{
    keep_freed_memory();
    struct event_base *loop = lean_loop();
    gateway->upstream.http = fak_http_new(loop);
    struct fak_server *server = fak_server_new(loop, address, handle_request, gateway, error);
    if (server) {
        /* libevent's own refusal is not JSON, so it is kept for bodies far past the limit. */
        fak_server_limit(server, 2 * gateway->max_body_bytes, gateway->upstream.idle_s);
        fak_server_run(server, usage.command);
    }
    fak_http_free(gateway->upstream.http);
    event_base_free(loop);
    return !*error;
}

FAK_PROGRAM_SUMMARY("serve a gateway that screens tool calls and their results");

int main(int argc, char **argv)
{
    int exit_code;
    if (argc == 2 && fak_equal(argv[1], "--protocols")) {
        puts("chat,completions");
        return fak_end_output(usage.command, FAK_EXIT_OK);
    }
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(&usage, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    FAK_AUTO char *error = NULL;
    FAK_AUTO char *base = fak_url_base(fak_json_text(flags, "upstream"), &error);
    if (!base)
        return fak_complain(FAK_EXIT_USAGE, usage.command, "--upstream won't do: %s", error);
    struct gateway gateway = {.upstream = {.base = base}};
    bool served = configure(&gateway, flags, &error) &&
                  serve(&gateway, fak_json_text(flags, "listen"), &error);
    resets_free(&gateway);
    free(gateway.meters.counters);
    fak_screen_free(gateway.screen);
    passed_free(gateway.passed);
    fak_policy_free(gateway.policy);
    return served ? FAK_EXIT_OK : fak_complain(FAK_EXIT_USAGE, usage.command, "%s", error);
}
