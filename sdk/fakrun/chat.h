/* Requests that are written in OpenAI's chat format, and an engine's other pages. A rung that times
 * requests sends queries in their place: see load.h. */
#ifndef FAKRUN_CHAT_H
#define FAKRUN_CHAT_H /* Layer: sdk/protocols */

#include "fakrun/http.h"

#define FAK_CHAT_ROUTE "/chat/completions"

struct fak_access fak_arm_access(const struct fak_arm *arm);
/* The same for another page. The key and the headers go to the arm's own server only. */
struct fak_access fak_arm_access_to(const struct fak_arm *arm, const char *url);
char *fak_arm_url(const struct fak_arm *arm, const char *route); /* with the arm's query */

/* A request body at temperature 0, which takes `messages` over. A stream asks for its usage. */
cJSON *fak_chat_body(const char *model, cJSON *messages, int64_t max_tokens, bool stream);
cJSON *fak_chat_prompt(const char *text); /* the messages of one user turn */
/* The body's `max_tokens` if it has `"ignore_eos": true`, else 0. */
int64_t fak_forced_tokens(const cJSON *body);

struct fak_chat {
    const struct fak_arm *arm; /* `url` and the access members are used; it outlives the request */
    const struct fak_piece *body; /* JSON text, valid until `on_reply` */
    size_t body_pieces;
    int64_t forced_tokens; /* warn of a shorter reply; 0 when the length is the model's choice */
    double timeout_s;
    bool drops_text; /* keep the times and counts only */
    void *context;
    void (*on_send)(void *context); /* may be NULL */
    /* The reply is freed afterwards, unless the callee moves it out and zeroes it. */
    void (*on_reply)(void *context, struct fak_reply *reply);
};

void fak_chat_start(struct fak_http *http, const struct fak_chat *chat);
/* Sends one request and waits. */
struct fak_reply fak_chat_ask(struct fak_http *http, const struct fak_arm *arm, const cJSON *body,
                              double timeout_s);

struct fak_page fak_models_get(const struct fak_arm *arm, double timeout_s);
/* The entries of that page, or NULL when it is no model list. */
cJSON *fak_models_parse(const struct fak_page *page);
/* The entry of that id; else of that id with or without ":latest"; else one whose "*" covers it. */
const cJSON *fak_models_find(const cJSON *models, const char *id);
bool fak_is_same_model(const char *a, const char *b); /* but for ":latest" */

/* What the server says at /version, as vLLM does, or NULL. */
char *fak_engine_version(const struct fak_arm *arm, double timeout_s);

/* Whether an engine did empty its prefix cache. While it is busy, vLLM answers 200 and says no. */
bool fak_cache_was_reset(int status, const struct fak_text *body);

#endif
