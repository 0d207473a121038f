/* A trace is refused with a reason, or else every turn of it gets played, once. */
#include "plugins/sweep/traces/session.h"
#include "tests/fuzz/fuzz.h"

static void play(const struct trace *trace)
{
    struct session *session = session_new(trace, 0, (double)(trace->turn_count % 2), 0);
    FAK_AUTO bool *played = fak_alloc(trace->turn_count, sizeof *played);
    size_t count = 0;
    for (; session->ready_count || (session->is_untimed && session_start_agent(session, 0));
         count++) {
        uint32_t turn = session_take(session);
        HOLDS(turn < trace->turn_count && !played[turn]);
        played[turn] = true;
        session_finish_turn(session, turn, 0);
    }
    HOLDS(count == trace->turn_count);
    session_free(session);
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t size)
{
    AUTO_CORPUS struct corpus corpus = {.max_context = size % 2 ? 0 : 200};
    FAK_AUTO_TEXT struct fak_text text = {0};
    FAK_AUTO char *error = NULL;
    fak_text_add(&text, bytes, size);
    bool read = corpus_read_text(&corpus, &text, &error);
    HOLDS(read == !error);
    for (size_t i = 0; read && i < corpus.count; i++) {
        const struct trace *trace = &corpus.traces[i];
        for (size_t p = 0; p < trace->prompt_count; p++)
            HOLDS(trace->prompts[p].shared <= trace->prompts[p].blocks &&
                  (trace->prompts[p].parent < p || !trace->prompts[p].shared));
        play(trace);
    }
    return 0;
}
