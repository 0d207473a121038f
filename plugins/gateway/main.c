#include "fakrun/chat.h"
#include "fakrun/file.h"
#include "fakrun/flags.h"
#include "fakrun/url.h"
#include "plugins/gateway/gateway.h"

#define POLICY_MAX_BYTES ((size_t)1 << 20)

static const struct fak_usage usage = {
    .command = "fakrun gateway",
    .summary = "The reference gateway: it quarantines poisoned tool results, judges proposed tool\n"
               "calls, and passes all else through unchanged.",
    .example = "fakrun gateway --listen 127.0.0.1:8080 --upstream http://127.0.0.1:8000/v1",
    .flags =
        (const struct fak_flag[]){
            {"listen", "ADDR", "HOST:PORT to listen on", .required = true},
            {"upstream", "URL", "the engine's base URL", .required = true},
            {"policy", "FILE", "a fak-policy/v1 file; without one, every tool is allowed"},
            {"ca-file", "FILE", "certificates to trust for an HTTPS upstream"},
            {"proxy", "URL", "reach the upstream through this proxy"},
            {0},
        },
};

struct gateway {
    struct fak_upstream upstream;
    struct fak_policy *policy;
    struct fak_screen *screen;
};

static void relay_chat(struct gateway *gateway, struct fak_exchange *exchange,
                       struct fak_span request)
{
    if (gateway->policy && fak_span_get(request, "functions").at) {
        fak_exchange_error(exchange, 400, "unsupported",
                           "calls made through \"functions\" can't be judged; use \"tools\"");
        return;
    }
    struct fak_text screened = {0};
    cJSON *admissions = admit_results(gateway->screen, exchange, request, &screened);
    struct fak_filter filter = reply_filter(gateway->policy, admissions);
    fak_relay(&gateway->upstream, exchange, &screened, &filter);
}

/* Engines take chats at other routes too, such as /invocations, so the body decides as well. */
static void handle(void *context, struct fak_exchange *exchange)
{
    struct gateway *gateway = context;
    FAK_AUTO char *problem = NULL;
    struct fak_span request = fak_span_check(exchange->body, exchange->body_size, &problem);
    bool chat_route = exchange->body_size && strcasestr(exchange->path, FAK_CHAT_ROUTE);
    bool looks_like_chat = memmem(exchange->body, exchange->body_size, "\"messages\"", 10) &&
                           exchange->body[strspn(exchange->body, " \t\r\n")] == '{';
    if (fak_equal(exchange->path, "/healthz"))
        fak_exchange_json(exchange, 200, fak_json("{ok: true}"));
    else if ((chat_route || looks_like_chat) && !fak_span_is_object(request))
        fak_exchange_error(exchange, 400, "bad_json", "the request can't be screened: %s",
                           fak_or(problem, "it is not a JSON object"));
    else if (chat_route || fak_span_get(request, "messages").at)
        relay_chat(gateway, exchange, request);
    else
        fak_relay(&gateway->upstream, exchange, NULL, NULL);
}

static struct fak_policy *read_policy(const char *path, char **error)
{
    FAK_AUTO_JSON cJSON *document = fak_file_read_json(path, POLICY_MAX_BYTES, error);
    FAK_AUTO char *problem = NULL;
    struct fak_policy *policy = document ? fak_policy_new(document, &problem) : NULL;
    if (problem)
        fak_fail(error, "%s: %s", path, problem);
    return policy;
}

static bool serve(struct gateway *gateway, const char *address, char **error)
{
    FAK_AUTO_HTTP struct fak_http *http = gateway->upstream.http = fak_http_new(NULL);
    gateway->screen = fak_screen_new(error);
    bool served = gateway->screen &&
                  fak_serve(fak_http_loop(http), usage.command, address, handle, gateway, error);
    fak_screen_free(gateway->screen);
    return served;
}

int main(int argc, char **argv)
{
    int exit_code;
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(&usage, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    FAK_AUTO char *error = NULL;
    FAK_AUTO char *base = fak_url_base(fak_json_text(flags, "upstream"), &error);
    if (!base)
        return fak_complain(FAK_EXIT_USAGE, usage.command, "--upstream won't do: %s", error);
    struct gateway gateway = {
        .upstream = {.base = base,
                     .access = {.proxy = fak_json_text(flags, "proxy"),
                                .ca_file = fak_json_text(flags, "ca-file")}},
    };
    const char *policy = fak_json_text(flags, "policy");
    if (policy && !(gateway.policy = read_policy(policy, &error)))
        return fak_complain(FAK_EXIT_USAGE, usage.command, "%s", error);
    bool served = serve(&gateway, fak_json_text(flags, "listen"), &error);
    fak_policy_free(gateway.policy);
    return served ? FAK_EXIT_OK : fak_complain(FAK_EXIT_USAGE, usage.command, "%s", error);
}
