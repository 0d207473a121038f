/* Agents that share a prefix and then each grow a context of their own, turn by turn. */
#ifndef KERNELS_RADIX_SESSIONS_H
#define KERNELS_RADIX_SESSIONS_H

#include "fakrun/json.h"

struct fak_geometry {
    size_t turns, agents, prefix, decode, result;
};

enum fak_sharing {
    FAK_STATELESS, /* arm A: nothing is kept between turns */
    FAK_PRIVATE,   /* arm B: a cache for each agent */
    FAK_SHARED,    /* arm C: one cache for all */
    FAK_SHARING_COUNT,
};

/* A context of that agent, as it stands before that turn. */
void fak_context_write(struct fak_geometry geometry, size_t agent, size_t turn, uint32_t *tokens);
size_t fak_context_size(struct fak_geometry geometry, size_t turn);

/* Plays the sessions through radix caches: {requests: [[length, cached, times], …], held_tokens}.
 * `times` counts like requests in a row. */
cJSON *fak_sessions_play(struct fak_geometry geometry, enum fak_sharing sharing);
/* The tokens that such a record computed in prefill, and those that the formula expects. */
double fak_sessions_prefill(const cJSON *played);
double fak_sessions_formula(struct fak_geometry geometry, enum fak_sharing sharing);

/* Why the sessions are too large to play, or NULL. */
const char *fak_sessions_excess(struct fak_geometry geometry);

#endif
