#include <math.h>

#include "kernels/agent/agent.h"

enum {
    BATCH = 100,
    MOST_REPEATS = 2000,
    ENOUGH_NS = 2000000,
};

cJSON *fak_time_judging(struct fak_session session, const struct fak_agent *agent,
                        const cJSON *calls, size_t most, int64_t (*now_ns)(void))
{
    FAK_AUTO_TEXT struct fak_text scratch = {0};
    cJSON *times = fak_json("[]");
    for (const cJSON *item = fak_json_first(calls); item && most--; item = item->next) {
        struct fak_tool_call call = fak_call_read(item);
        int64_t start_ns = now_ns(), spent_ns = 0;
        int repeats = 0;
        for (; repeats < MOST_REPEATS && spent_ns < ENOUGH_NS; spent_ns = now_ns() - start_ns)
            for (int i = 0; i < BATCH; i++, repeats++)
                cJSON_Delete(fak_session_judge(&session, &call).repaired);
        fak_json_push(times, fak_json("%g", round((double)spent_ns / repeats)));
        fak_play(&session, agent, &call, &scratch);
    }
    fak_session_end(&session);
    return times;
}
