#include <math.h>

#include "fakrun/file.h"
#include "fakrun/span.h"
#include "plugins/radixbench/radixbench.h"

#define WORKLOAD_MAX_BYTES ((size_t)256 << 20)

enum {
    MOST_REQUESTS = 1000000,
    FANOUT = 3,
};

/* The generator's whole state is the token, so that no two seeds give one stream. */
void request_extend(struct request *request, size_t count, uint32_t seed)
{
    uint32_t state = 2463534242U + seed;
    request->tokens = fak_resize(request->tokens, request->count + count, sizeof *request->tokens);
    while (count--)
        request->tokens[request->count++] = state = (1103515245U * state + 12345U) & INT32_MAX;
}

size_t common_prefix(const struct request *a, const struct request *b)
{
    size_t same = 0;
    while (same < a->count && same < b->count && a->tokens[same] == b->tokens[same])
        same++;
    return same;
}

static struct request *add_request(struct workload *workload)
{
    return FAK_PUSH(workload->requests, workload->count);
}

static void few_shot(struct workload *workload, size_t scale)
{
    for (uint32_t question = 0; question < 16; question++) {
        struct request *request = add_request(workload);
        request_extend(request, 256 * scale, 1001);
        request_extend(request, 16 * scale, 2000 + question);
    }
}

static void chat(struct workload *workload, size_t scale)
{
    for (uint32_t turns = 0; turns < 8; turns++) {
        struct request *request = add_request(workload);
        request_extend(request, 64 * scale, 3001);
        for (uint32_t turn = 1; turn <= turns; turn++)
            request_extend(request, 32 * scale, 3100 + turn);
    }
}

static void tree_of_thought(struct workload *workload, size_t scale)
{
    for (uint32_t leaf = 0; leaf < FANOUT * FANOUT * FANOUT; leaf++) {
        struct request *request = add_request(workload);
        request_extend(request, 64 * scale, 4001);
        for (uint32_t level = 0, node = 1, width = FANOUT * FANOUT; width;
             level++, width /= FANOUT) {
            uint32_t child = leaf / width % FANOUT;
            request_extend(request, 16 * scale, 7919 * node + 131 * child + 17 * level + 1);
            node = FANOUT * node + child + 1;
        }
    }
}

static void agents(struct workload *workload, size_t scale)
{
    for (uint32_t turns = 1; turns <= 6; turns++) {
        for (uint32_t agent = 0; agent < 5; agent++) {
            struct request *request = add_request(workload);
            request_extend(request, 128 * scale, 5001);
            for (uint32_t turn = 0; turn < turns; turn++)
                request_extend(request, 24 * scale, 5100 + 97 * agent + turn);
        }
    }
}

static struct workload *built_in(size_t scale)
{
    static const struct {
        const char *name;
        void (*build)(struct workload *workload, size_t scale);
    } kinds[BUILT_IN_WORKLOADS] = {{"few-shot", few_shot},
                                   {"multi-turn-chat", chat},
                                   {"tree-of-thought", tree_of_thought},
                                   {"agents", agents}};
    struct workload *workloads = fak_alloc(FAK_COUNT(kinds) + 1, sizeof *workloads);
    for (size_t i = 0; i < FAK_COUNT(kinds); i++) {
        workloads[i].name = fak_copy(kinds[i].name);
        kinds[i].build(&workloads[i], scale);
    }
    return workloads;
}

static bool read_request(struct request *request, struct fak_span list)
{
    for (struct fak_cursor cursor = {0}; fak_span_is_array(list) && fak_span_next(list, &cursor);) {
        double id = fak_span_number(cursor.value, -1);
        if (id < 0 || id > UINT32_MAX || id != floor(id))
            return false;
        *FAK_PUSH(request->tokens, request->count) = (uint32_t)id;
    }
    return request->count > 0;
}

static bool read_file(struct workload *workload, const char *path, char **error)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    FAK_AUTO char *problem = NULL;
    if (!fak_file_read_text(path, WORKLOAD_MAX_BYTES, &text, error))
        return false;
    struct fak_span whole = fak_span_check(text.bytes, text.size, &problem),
                    list = fak_span_get(whole, "requests");
    if (problem)
        return fak_fail(error, "%s:%s", path, problem);
    FAK_AUTO char *name = fak_span_text(fak_span_get(whole, "name"));
    workload->name = fak_format("%.64s", fak_or(name, "workload"));
    for (struct fak_cursor cursor = {0}; fak_span_is_array(list) && fak_span_next(list, &cursor);) {
        if (workload->count == MOST_REQUESTS)
            return fak_fail(error, "%s: it has over %d requests; split it", path, MOST_REQUESTS);
        if (!read_request(add_request(workload), cursor.value))
            return fak_fail(
                error, "%s:%zu: request %zu must be a list of token ids: whole numbers from 0 up",
                path, fak_span_line(text.bytes, cursor.value), workload->count);
    }
    return workload->count || fak_fail(error,
                                       "%s:1: this is no workload; write {\"name\": \"NAME\", "
                                       "\"requests\": [[1, 2], [1, 3]]}",
                                       path);
}

struct workload *workloads_load(const struct fak_given *given, char **error)
{
    if (!given->count("workload"))
        return built_in((size_t)given->integer("scale"));
    AUTO_WORKLOADS struct workload *workloads = fak_alloc(2, sizeof *workloads);
    return read_file(workloads, given->text("workload"), error) ? FAK_TAKE(workloads) : NULL;
}

void workloads_free(struct workload **workloads)
{
    for (struct workload *workload = *workloads; workload && workload->name; workload++) {
        for (size_t i = 0; i < workload->count; i++)
            free(workload->requests[i].tokens);
        free(workload->requests);
        free(workload->name);
    }
    free(*workloads);
}
