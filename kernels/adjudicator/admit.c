/* The way back: what an executed call does to the session, and what the model may read of it. */
#include "kernels/adjudicator/session.h"

void fak_session_admit(struct fak_session *session, const struct fak_tool_call *call,
                       struct fak_ruling *ruling, const struct fak_text *result, bool succeeded)
{
    struct fak_verdict screened = {FAK_ALLOW};
    if (session->screen)
        screened = fak_screen_result(session->screen, result->bytes, result->size);
    session->counters.engine_calls++;
    session->tainted = true;
    ruling->answer = fak_text_string(result);
    if (screened.kind == FAK_QUARANTINE) {
        FAK_AUTO char *stub = fak_quarantine_stub(screened, result->bytes, result->size);
        fak_text_cut(&session->answer, 0);
        fak_text_put(&session->answer, stub);
        session->counters.quarantines++;
        *ruling = (struct fak_ruling){FAK_CLASS_QUARANTINE, screened, session->answer.bytes, true,
                                      ruling->repaired};
    }
    if (succeeded && session->cache && fak_is_cacheable(call))
        session->counters.evictions += fak_cache_put(
            session->cache, call->tool, ruling->repaired ? ruling->repaired : call->arguments,
            session->epoch, ruling->answer, ruling->is_stub);
    else if (succeeded && fak_is_write(call))
        session->epoch++;
}
