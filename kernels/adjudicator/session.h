/* The adjudicator over one agent's calls. To the policy and the screen it adds local answers,
 * argument repair, the tool cache and taint. A call is judged; if it is to be executed, the caller
 * does so and has the result admitted. */
#ifndef KERNELS_ADJUDICATOR_SESSION_H
#define KERNELS_ADJUDICATOR_SESSION_H

#include "kernels/adjudicator/cache.h"
#include "kernels/adjudicator/policy.h"
#include "kernels/adjudicator/screen.h"
#include "kernels/adjudicator/tools.h"

#define FAK_CACHE_ENTRIES 1024

struct fak_tool_call {
    const char *tool;
    const cJSON *arguments;
    bool read_only, idempotent, destructive; /* the caller's hints */
};

/* What becomes of a call. The first that applies, in this order. */
enum fak_class {
    FAK_CLASS_PURE,
    FAK_CLASS_STATIC,
    FAK_CLASS_DEDUP,
    FAK_CLASS_DENY,
    FAK_CLASS_QUARANTINE,
    FAK_CLASS_GRAMMAR,
    FAK_CLASS_PASS,
    FAK_CLASS_COUNT,
};

extern const char *const fak_class_names[FAK_CLASS_COUNT];

struct fak_ruling {
    enum fak_class class;
    struct fak_verdict verdict;
    const char
        *answer;     /* what the model reads, until the next call; NULL while it must be executed */
    bool is_stub;    /* that stands for a quarantined result */
    cJSON *repaired; /* the arguments to execute with, if they differ; the caller frees them */
};

struct fak_counters {
    size_t submits, vdso_hits, engine_calls, denies, transforms, quarantines, evictions;
};

/* Set the first group and zero the rest. What the pointers lead to must outlive the session. */
struct fak_session {
    const struct fak_tool *tools;    /* ends with {0} */
    const struct fak_policy *policy; /* NULL refuses only what is malformed, and ignores taint */
    struct fak_screen *screen;       /* NULL admits every result */
    struct fak_cache *cache;         /* NULL also turns the local answers off */

    struct fak_counters counters;
    uint64_t epoch;
    bool tainted;
    struct fak_text answer;
};

#define FAK_AUTO_SESSION __attribute__((cleanup(fak_session_end)))

bool fak_is_write(const struct fak_tool_call *call);
/* Whether its result may be served again. */
bool fak_is_cacheable(const struct fak_tool_call *call);

struct fak_ruling fak_session_judge(struct fak_session *session, const struct fak_tool_call *call);
/* Completes a ruling that had no answer, with what the tool gave. */
void fak_session_admit(struct fak_session *session, const struct fak_tool_call *call,
                       struct fak_ruling *ruling, const struct fak_text *result, bool succeeded);
/* Empties its cache too. */
void fak_session_end(struct fak_session *session);

#endif
