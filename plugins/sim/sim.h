#ifndef PLUGINS_SIM_SIM_H
#define PLUGINS_SIM_SIM_H

#include <sys/queue.h>

#include "fakrun/random.h"
#include "fakrun/relay.h"
#include "kernels/radix/radix.h"

#define MAX_REPLY_TOKENS 1000000
#define KV_PARAMETERS "kv_transfer_params"

/* script.c. Replies from a file. */
struct script {
    cJSON *replies;
    size_t served; /* of those that have no condition */
};

bool script_load(struct script *script, const char *path, char **error);
/* The reply for this request, or NULL if the script has none. */
const cJSON *script_reply(struct script *script, const cJSON *messages);

/* engine.c. A token is a word. */
struct engine {
    double ttft_ns, prefill_ns, tpot_ns;
    double batch_slowdown, draft_slowdown;
    double acceptance_length; /* 0 when it does not speculate */
    size_t draft_tokens;
    struct fak_radix *cache;
    size_t batch_limit, queue_limit; /* of the requests that run, and that wait */
    size_t running, waiting, finished, prompt_tokens, cached_tokens, generated_tokens, drafts,
        accepted_tokens, transferred_tokens;
    size_t cache_tokens, held_tokens; /* its size, and the prompts of the requests that run */
    bool gives_kv, takes_kv;          /* its role is prefill, or decode */
};

struct prefill {
    size_t tokens, cached;
    int64_t duration_ns;
};

/* One step of decoding, which yields several tokens when drafts are accepted. */
struct step {
    size_t tokens;
    int64_t duration_ns;
};

struct prefill engine_prefill(struct engine *engine, const cJSON *request);
/* What a prefill engine says of the KV that it holds for this request, or NULL. */
cJSON *engine_kv_offer(const struct engine *engine, const cJSON *request, struct prefill prefill,
                       const char *id);
struct step engine_step(struct engine *engine);
/* The lines of one rank. */
void engine_metrics(struct fak_text *out, const struct engine *engine, const char *model,
                    size_t rank);

struct sim {
    struct event_base *loop;
    const char *model;
    const char *api_key; /* NULL when none is asked for */
    double silent_share, mistake_share;
    size_t corrupt_one_in, corrupt_above, crowded; /* `crowded` replies began above that load */
    struct fak_random random;
    struct engine engine;
    struct script script;
    uint64_t requests;
    TAILQ_HEAD(, generation) queue; /* those that wait for a place in the batch, in order */
};

/* ranks.c. The data-parallel ranks behind one port. */
struct ranks {
    struct sim *sims;
    size_t first, count, turns;
};

struct sim *ranks_least_loaded(struct ranks *ranks);
char *ranks_metrics(const struct ranks *ranks);
/* Serves `count` ports in a row from `address`, each with its own of the `contexts`. */
bool ports_serve(struct event_base *loop, const char *name, const char *address, size_t count,
                 fak_handler *handler, void *contexts, size_t context_size, char **error);
char *address_after(const char *address, size_t ports);

/* disaggregation.c. As the role "router" or "sidecar". False if it can't start. */
bool proxy_serve(const char *name, const cJSON *flags, char **error);

/* message.c. */
char *message_text(const cJSON *message);                           /* its content, parts joined */
const cJSON *last_message(const cJSON *messages, const char *role); /* of any role if NULL */

/* answer.c. What the model says: a delta for each token, then filler that is made up on demand. */
struct answer {
    cJSON **deltas;
    size_t scripted, tokens; /* `tokens` counts the filler too */
    size_t spoken;           /* the tokens after these have no text */
    const char *finish_reason;
    bool is_corrupt; /* every token is then "!" */
};

struct answer answer_for(struct sim *sim, const cJSON *request, size_t max_tokens);
cJSON *answer_delta(const struct answer *answer, size_t token);
cJSON *answer_message(const struct answer *answer);
void answer_free(struct answer *answer);

/* A reply on its way out. */
struct output {
    struct fak_exchange *exchange;
    cJSON *envelope; /* {id, model, …}: what the reply, or every chunk of it, starts with */
    struct answer answer;
    struct prefill prefill;
    bool wants_usage;
    const char *block; /* the field of a delta that the open block of content holds, or NULL */
    size_t blocks, events;
};

/* The engine thinks in OpenAI's chat form. An API turns a request into that, and the answer into
 * its own. Each has a file in api/, and a row in the table of main.c. */
struct api {
    const char *route, *prompt_field;
    void (*to_chat)(cJSON *request); /* may be NULL */
    void (*open)(struct output *output);
    void (*send)(struct output *output, const cJSON *delta);
    void (*close)(struct output *output);
    cJSON *(*whole)(struct output *output);
};

extern const struct api chat_api, completions_api, messages_api, responses_api;

/* generation.c. Sends one event, named by its "type" if it has one, and frees it. */
void output_event(struct output *output, cJSON *event);
/* Whether the delta belongs to another block than the open one. */
bool output_needs_block(const struct output *output, const cJSON *delta);
/* Answers a checked chat request, on time. */
void generation_start(struct sim *sim, const struct api *api, struct fak_exchange *exchange,
                      const cJSON *request, size_t max_tokens, int64_t arrived_ns);

#endif
