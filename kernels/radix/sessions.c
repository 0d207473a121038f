#include "kernels/radix/sessions.h"

#include "kernels/radix/radix.h"

#define MOST_HELD_TOKENS 2.5e8
#define MOST_READ_TOKENS 5e10

size_t fak_context_size(struct fak_geometry geometry, size_t turn)
{
    return geometry.prefix + turn * (geometry.decode + geometry.result);
}

static void write_own(uint32_t *tokens, size_t from, size_t to, size_t agent)
{
    for (; from < to; from++)
        tokens[from] = (uint32_t)(agent + 1) * 2654435761U + (uint32_t)from;
}

/* At every place past the prefix, no two agents have the same token. */
void fak_context_write(struct fak_geometry geometry, size_t agent, size_t turn, uint32_t *tokens)
{
    for (size_t i = 0; i < geometry.prefix; i++)
        tokens[i] = (uint32_t)i;
    write_own(tokens, geometry.prefix, fak_context_size(geometry, turn), agent);
}

static void note_request(cJSON *requests, size_t length, size_t cached)
{
    cJSON *last = requests->child ? requests->child->prev : NULL;
    if (last && last->child->valuedouble == (double)length &&
        last->child->next->valuedouble == (double)cached)
        last->child->prev->valuedouble++;
    else
        fak_json_push(requests, fak_json("[%zu, %zu, 1]", length, cached));
}

cJSON *fak_sessions_play(struct fak_geometry geometry, enum fak_sharing sharing)
{
    size_t cache_count = sharing == FAK_PRIVATE ? geometry.agents : 1, held = 0;
    FAK_AUTO struct fak_radix **caches = fak_alloc(cache_count, sizeof(struct fak_radix *));
    FAK_AUTO uint32_t *tokens =
        fak_alloc(fak_context_size(geometry, geometry.turns), sizeof *tokens);
    cJSON *requests = fak_json("[]");
    for (size_t i = 0; i < cache_count; i++)
        caches[i] = fak_radix_new(sharing == FAK_STATELESS ? 0 : SIZE_MAX, FAK_TRIM_ENDS);
    fak_context_write(geometry, 0, 0, tokens);
    for (size_t turn = 0; turn < geometry.turns; turn++) {
        size_t length = fak_context_size(geometry, turn);
        for (size_t agent = 0; agent < geometry.agents; agent++) {
            struct fak_radix *cache = caches[agent % cache_count];
            write_own(tokens, geometry.prefix, length + geometry.decode, agent);
            note_request(requests, length, fak_radix_peek(cache, tokens, length));
            fak_radix_use(cache, tokens, length + geometry.decode); /* decoding leaves its own KV */
        }
    }
    for (size_t i = 0; i < cache_count; i++) {
        held += fak_radix_counts(caches[i]).tokens;
        fak_radix_free(caches[i]);
    }
    return fak_json("{requests: %p, held_tokens: %zu}", requests, held);
}

double fak_sessions_prefill(const cJSON *played)
{
    double tokens = 0;
    FAK_EACH (request, fak_json_get(played, "requests"))
        tokens += (fak_json_number_at(request, 0) - fak_json_number_at(request, 1)) *
                  fak_json_number_at(request, 2);
    return tokens;
}

double fak_sessions_formula(struct fak_geometry geometry, enum fak_sharing sharing)
{
    double turns = (double)geometry.turns, agents = (double)geometry.agents,
           prefix = (double)geometry.prefix, results = (turns - 1) * (double)geometry.result;
    if (sharing == FAK_STATELESS)
        return agents * (turns * prefix +
                         (double)(geometry.decode + geometry.result) * turns * (turns - 1) / 2);
    return sharing == FAK_PRIVATE ? agents * (prefix + results) : prefix + agents * results;
}

const char *fak_sessions_excess(struct fak_geometry geometry)
{
    if ((double)geometry.agents * (double)fak_context_size(geometry, geometry.turns) >
        MOST_HELD_TOKENS)
        return "the agents' contexts would hold over 250 million tokens";
    return fak_sessions_formula(geometry, FAK_STATELESS) > MOST_READ_TOKENS
               ? "the agents would send over 50 billion tokens"
               : NULL;
}
