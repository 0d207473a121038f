#include "fakrun/reuse.h"
#include "kernels/radix/radix.h"
#include "plugins/sessionbench/sessionbench.h"

/* The engine's replies are not sent back, so only the prompts can be reused. */
static void send_sessions(const struct fak_run *host, const struct fak_arm *arm,
                          struct fak_geometry cell)
{
    FAK_AUTO char *name = fak_format(CELL_NAME, cell.turns, cell.agents);
    struct fak_reuse *reuse = fak_reuse_begin(host, arm, name, cell.turns * cell.agents);
    if (!reuse)
        return;
    FAK_AUTO_RADIX struct fak_radix *cache = fak_radix_new(SIZE_MAX, FAK_TRIM_ENDS);
    FAK_AUTO uint32_t *tokens = fak_alloc(fak_context_size(cell, cell.turns), sizeof *tokens);
    for (size_t turn = 0; turn < cell.turns; turn++) {
        for (size_t agent = 0; agent < cell.agents; agent++) {
            size_t length = fak_context_size(cell, turn);
            fak_context_write(cell, agent, turn, tokens);
            fak_reuse_spell(tokens, length, tokens);
            fak_reuse_send(reuse, tokens, length, fak_radix_use(cache, tokens, length));
        }
    }
    fak_reuse_end(reuse);
}

int sessionbench_run(const struct fak_run *host)
{
    const struct fak_given *given = host->given;
    FAK_AUTO char *error = NULL;
    cJSON *model = config_load(given, &error);
    if (!model)
        return given->fail("%s", error);
    fak_record(host, CONFIG_FILE, model);
    for (size_t i = 0; i < cell_count(given); i++) {
        struct fak_geometry cell = cell_at(given, i);
        cJSON *arms = fak_json("[]");
        host->progress(i, cell_count(given), "%zu turns of %zu agents", cell.turns, cell.agents);
        for (enum fak_sharing sharing = 0; sharing < FAK_SHARING_COUNT; sharing++)
            fak_json_push(arms, fak_sessions_play(cell, sharing));
        fak_record(host, CELLS_FILE,
                   fak_json("{turns: %zu, agents: %zu, arms: %p}", cell.turns, cell.agents, arms));
    }
    host->commit(NULL);
    if (!given->count("arm"))
        return 0;
    const struct fak_arm *arm = host->open_arm(given->text("arm"), NULL);
    for (size_t i = 0; arm && i < cell_count(given); i++)
        send_sessions(host, arm, cell_at(given, i));
    return arm ? 0 : -1;
}
