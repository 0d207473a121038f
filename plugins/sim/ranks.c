#include "plugins/sim/sim.h"

/* As vLLM's own balancer: by load alone, and among equals in turns. */
struct sim *ranks_least_loaded(struct ranks *ranks)
{
    struct sim *best = NULL;
    for (size_t i = 0; i < ranks->count; i++) {
        struct sim *sim = &ranks->sims[ranks->first + (ranks->turns + i) % ranks->count];
        if (!best ||
            sim->engine.running + sim->engine.waiting < best->engine.running + best->engine.waiting)
            best = sim;
    }
    return best;
}

/* The lines of one series stand together, under one TYPE. Every rank has the same series. */
char *ranks_metrics(const struct ranks *ranks)
{
    struct fak_text page = {0};
    FAK_AUTO struct fak_text *own = fak_alloc(ranks->count, sizeof *own);
    FAK_AUTO char **rest = fak_alloc(ranks->count, sizeof *rest);
    for (size_t i = 0; i < ranks->count; i++) {
        const struct sim *sim = &ranks->sims[ranks->first + i];
        engine_metrics(&own[i], &sim->engine, sim->model, ranks->first + i);
        rest[i] = own[i].bytes;
    }
    while (!fak_is_empty(rest[0])) {
        for (size_t i = 0; i < ranks->count; i++) {
            const char *line = strsep(&rest[i], "\n");
            if (!i || *line != '#')
                fak_text_printf(&page, "%s\n", line);
        }
    }
    for (size_t i = 0; i < ranks->count; i++)
        fak_text_free(&own[i]);
    return fak_text_take(&page);
}

char *address_after(const char *address, size_t ports)
{
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
    return ports ? fak_format("%.*s%lu", (int)(port - address), address,
                              strtoul(port, NULL, 10) + ports)
                 : fak_copy(address);
}

bool ports_serve(struct event_base *loop, const char *name, const char *address, size_t count,
                 fak_handler *handler, void *contexts, size_t context_size, char **error)
{
    if (count > 1 && (fak_ends_with(address, ":0") || fak_equal(address, "0")))
        return fak_fail(error, "--port-per-rank takes ports in a row; give the first in --listen");
    FAK_AUTO struct fak_server **others = fak_alloc(count, sizeof(struct fak_server *));
    bool ok = true;
    for (size_t i = 1; i < count && ok; i++) {
        FAK_AUTO char *own = address_after(address, i);
        ok = (others[i] =
                  fak_server_new(loop, own, handler, (char *)contexts + i * context_size, error));
    }
    ok = ok && fak_serve(loop, name, address, handler, contexts, error);
    for (size_t i = 1; i < count; i++)
        fak_server_free(others[i]);
    return ok;
}
