#include "fakrun/tap.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#include "fakrun/chat.h"
#include "fakrun/relay.h"
#include "sdk/client/script.h"

struct fak_tap {
    struct fak_upstream upstream;
    struct fak_server *server;
    char *url;
    int stop_fd;
    pthread_t thread;
    pthread_mutex_t lock;
    cJSON *requests, *script; /* under the lock */
    atomic_size_t departures;
};

static bool carries_credentials(const char *header)
{
    return strcasestr(header, "auth") || strcasestr(header, "key") || strcasestr(header, "token") ||
           strcasestr(header, "cookie");
}

static void record_and_forward(void *context, struct fak_exchange *exchange)
{
    struct fak_tap *tap = context;
    cJSON *headers = fak_json("[]");
    const struct evkeyval *header;
    TAILQ_FOREACH (header, exchange->headers, next)
        fak_json_push(headers, fak_json("[%s, %s]", header->key,
                                        carries_credentials(header->key) ? "***" : header->value));
    FAK_AUTO char *body = fak_copy_bytes(exchange->body, exchange->body_size);
    for (size_t i = 0; i < exchange->body_size; i++) /* a NUL must not hide what follows it */
        if (!body[i])
            body[i] = ' ';
    cJSON *request = fak_json("{method: %s, target: %s, headers: %p, body: %s}", exchange->method,
                              exchange->target, headers, body);
    pthread_mutex_lock(&tap->lock);
    fak_json_push(tap->requests, request);
    FAK_AUTO_JSON cJSON *script = fak_json_clone(tap->script);
    pthread_mutex_unlock(&tap->lock);
    if (script && fak_ends_with(exchange->path, FAK_CHAT_ROUTE))
        fak_script_play(script, exchange, fak_http_loop(tap->upstream.http), &tap->departures);
    else
        fak_relay(&tap->upstream, exchange, NULL, NULL);
}

static void stop(evutil_socket_t fd, short what, void *loop)
{
    event_base_loopbreak(loop);
}

static void *serve(void *context)
{
    struct fak_tap *tap = context;
    struct event_base *loop = fak_http_loop(tap->upstream.http);
    event_base_once(loop, tap->stop_fd, EV_READ, stop, loop, NULL);
    event_base_dispatch(loop);
    return NULL;
}

static void release(struct fak_tap *tap)
{
    fak_server_free(tap->server);
    fak_http_free(tap->upstream.http);
    close(tap->stop_fd);
    cJSON_Delete(tap->requests);
    cJSON_Delete(tap->script);
    free(tap->url);
    free(tap);
}

struct fak_tap *fak_tap_new(const struct fak_arm *engine, char **error)
{
    struct fak_tap *tap = fak_alloc(1, sizeof *tap);
    *tap = (struct fak_tap){
        .upstream = {fak_http_new(NULL), engine->url, {NULL, engine->proxy, engine->ca_file}},
        .stop_fd = eventfd(0, EFD_CLOEXEC),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .requests = fak_json("[]"),
    };
    tap->server = fak_server_new(fak_http_loop(tap->upstream.http), "127.0.0.1:0",
                                 record_and_forward, tap, error);
    if (tap->server) {
        tap->url = fak_format("%s/v1", fak_server_url(tap->server));
        if (tap->stop_fd >= 0 && pthread_create(&tap->thread, NULL, serve, tap) == 0)
            return tap;
        fak_fail(error, "can't start the tap's thread");
    }
    release(tap);
    return NULL;
}

const char *fak_tap_url(const struct fak_tap *tap)
{
    return tap->url;
}

cJSON *fak_tap_take(struct fak_tap *tap)
{
    pthread_mutex_lock(&tap->lock);
    cJSON *requests = tap->requests;
    tap->requests = fak_json("[]");
    pthread_mutex_unlock(&tap->lock);
    return requests;
}

void fak_tap_script(struct fak_tap *tap, cJSON *script)
{
    pthread_mutex_lock(&tap->lock);
    cJSON_Delete(tap->script);
    tap->script = script;
    pthread_mutex_unlock(&tap->lock);
}

size_t fak_tap_departures(struct fak_tap *tap)
{
    return atomic_load(&tap->departures);
}

void fak_tap_free_variable(struct fak_tap **variable)
{
    struct fak_tap *tap = FAK_TAKE(*variable);
    if (!tap)
        return;
    eventfd_write(tap->stop_fd, 1);
    pthread_join(tap->thread, NULL);
    release(tap);
}
