#ifndef PLUGINS_GATEWAY_GATEWAY_H
#define PLUGINS_GATEWAY_GATEWAY_H

#include "fakrun/relay.h"
#include "fakrun/span.h"
#include "kernels/adjudicator/policy.h"
#include "kernels/adjudicator/screen.h"

/* meters.c */
struct meters {
    struct verdict_count {
        const char *operation;
        struct fak_verdict verdict;
        size_t count;
    } * counters;
    size_t counter_count, requests, refused, resets, known_results;
    struct fak_relay_counts relay;
};

void meters_count(struct meters *meters, const char *operation, struct fak_verdict verdict);
void meters_reply(const struct meters *meters, struct fak_exchange *exchange);

/* passed.c. Tool results, as JSON text, that the screen has let through. */
struct passed *passed_new(size_t capacity); /* in bytes; with 0 it keeps none */
void passed_free(struct passed *passed);
bool passed_has(const struct passed *passed, struct fak_span result);
void passed_add(struct passed *passed, struct fak_span result);

struct gateway {
    struct fak_upstream upstream;
    struct fak_policy *policy;
    struct fak_screen *screen;
    struct passed *passed;
    const char *client_key;                /* may be NULL */
    const struct reset_route *reset_route; /* may be NULL */
    size_t max_body_bytes;
    void *reset_for;             /* a search tree of the stubs of bad results */
    struct held_chat *resetting; /* the chat whose reset is under way, then those that wait */
    struct meters meters;
};

/* requests.c. A chat between its screening and its way to the engine. */
struct chat {
    struct fak_exchange *exchange;
    struct fak_text screened;   /* the body with stubs; empty if nothing was quarantined */
    struct fak_text admissions; /* JSON items with commas between */
    cJSON *stubs;
    bool tainted; /* it holds a result that the policy distrusts */
};

void handle_request(void *gateway, struct fak_exchange *exchange);
void chat_forward(struct gateway *gateway, struct chat *chat);
void chat_free(struct chat *chat);

/* results.c. False unless `messages` is a list of objects. */
bool admit_results(struct gateway *gateway, struct fak_span messages, struct chat *chat);

/* reset.c */
struct reset_route {
    const char *engine, *path, *when_busy;
};

const struct reset_route *reset_route(const char *engine); /* NULL for an unknown one */
/* If the chat has a bad result that is new, or whose reset may be under way, takes it over and
 * forwards it after that reset. */
bool reset_first(struct gateway *gateway, struct chat *chat);
void resets_free(struct gateway *gateway);

/* choice.c. The verdicts of one exchange that its client has not been told yet, as JSON items. */
struct verdicts {
    struct gateway *gateway;
    struct fak_text adjudications, admissions;
    bool tainted; /* as its chat is */
};

/* What a choice has proposed so far. */
struct proposal {
    int64_t index;
    struct fak_calls calls;
    bool has_text;
};

/* Notes a message's or a delta's text and calls. Returns whether it had calls. */
bool proposal_add(struct proposal *proposal, struct fak_span message, bool whole);
/* Judges and forgets the calls, and rewrites the JSON text `choice` to hold only those admitted.
 * `part` is "message" or "delta". Returns whether any was refused or redacted. */
bool proposal_settle(struct proposal *proposal, struct verdicts *verdicts, struct fak_text *choice,
                     const char *part);
/* Sets `fak` on the JSON text `object`, if there is anything to tell, and returns whether so. */
bool verdicts_attach(struct verdicts *verdicts, struct fak_text *object);

/* replies.c. Takes `admissions` over. */
struct fak_filter reply_filter(struct gateway *gateway, struct fak_text *admissions, bool tainted);

#endif
