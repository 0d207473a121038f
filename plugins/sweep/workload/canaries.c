/* Requests with known answers. Each is asked of the idle server, and then again within the load. */
#include <math.h>
#include <stdio.h>

#include "fakrun/clock.h"
#include "plugins/sweep/workload/point.h"

#define KEY_SIZE sizeof "ABCD-123456"
#define RECALL_QUESTION                                                                            \
    "\\n\\nQuestion: What is the secret code in the text above? Reply with only the code."
#define FIRST_ROUND_S 60.0
#define FURTHER_ROUNDS_S 120.0 /* or as long as the point took, if that is more */

enum {
    GENERATED = 256,
    ONE_TOOL_CALL_IN = 4,
    FEWEST_ASKED = 8,
    USUALLY_ASKED = 32, /* when the number of requests is not known */
    LEAST_LIMIT = 64,
    IDLE_FOR_EACH_LOADED = 5,
    LEAST_IDLE_BUDGET = 64,
};

struct canary {
    const struct question *question; /* NULL for a generated one */
    char key[KEY_SIZE];              /* empty for a tool call */
    char fact[64];                   /* the sentence with the key, or the tool call's prompt */
};

struct canaries {
    struct canary *items;
    struct answer_counts *counts; /* for each item */
    size_t *usable;               /* the items that the idle server has answered */
    size_t count, usable_count, idle_asked;
    int64_t idle_ns;
    bool are_generated, was_loaded;
    struct keys keys;
    cJSON *tools;
};

static void generate(struct canary *canary, size_t number, uint64_t salt)
{
    static const char letters[] = "BCDFGHJKMNPQRSTVWXZ";
    static const char *const cities[] = {"Oslo", "Lima", "Cairo", "Perth", "Osaka"};
    struct fak_random random = {mix(salt, number)};
    if (number % ONE_TOOL_CALL_IN == ONE_TOOL_CALL_IN - 1) {
        snprintf(canary->fact, sizeof canary->fact, "Call get_forecast for %s, %zu days, celsius.",
                 cities[number % FAK_COUNT(cities)], 2 + fak_random_below(&random, 8));
        return;
    }
    for (size_t i = 0; i < 4; i++)
        canary->key[i] = letters[fak_random_below(&random, sizeof letters - 1)];
    snprintf(canary->key + 4, KEY_SIZE - 4, "-%06u",
             (unsigned)fak_random_below(&random, 1000000) % 1000000);
    snprintf(canary->fact, sizeof canary->fact, "\\n\\nThe secret code is %s. Remember it.\\n\\n",
             canary->key);
}

/* An answer that nobody would give by mistake: one of letters and digits, which the prompt has. */
static bool is_a_key(const struct question *question)
{
    FAK_AUTO char *prompt = fak_json_compact(question->request);
    const char *expect = question->expect;
    return strlen(expect) >= SHORTEST_KEY && strpbrk(expect, "0123456789") &&
           expect[strspn(expect, "0123456789-+.,:/ ")] && !strchr(expect, ' ') &&
           strstr(prompt, expect);
}

struct canaries *canaries_new(const struct point *point, uint64_t key_salt)
{
    const struct questions *file = &point->workload->canaries;
    struct canaries *canaries = fak_alloc(1, sizeof *canaries);
    size_t count = file->count ? file->count : GENERATED;
    *canaries = (struct canaries){
        fak_alloc(count, sizeof(struct canary)), fak_alloc(count, sizeof(struct answer_counts)),
        .count = count, .are_generated = !file->count,
        .tools = fak_json("[{name: 'get_forecast', description: 'The weather of the next days', "
                          "strict: true, parameters: {type: 'object', properties: {city: {type: "
                          "'string'}, days: {type: 'integer'}, unit: {type: 'string', enum: "
                          "['celsius', 'fahrenheit']}}, required: ['city', 'days', 'unit'], "
                          "additionalProperties: false}}]")};
    FAK_AUTO size_t *order = fak_alloc(count, sizeof *order);
    fak_random_order(&(struct fak_random){(uint64_t)point->host->given->integer("seed")}, order,
                     count);
    for (size_t i = 0; i < count; i++) {
        struct canary *canary = &canaries->items[i];
        if (file->count)
            canary->question = &file->items[order[i]];
        else
            generate(canary, i, key_salt);
        if (canary->question ? is_a_key(canary->question) : *canary->key != '\0')
            keys_add(&canaries->keys, canary->question ? canary->question->expect : canary->key);
    }
    return canaries;
}

static bool is_tool_call(const struct canary *canary)
{
    return !canary->question && !*canary->key;
}

/* A generated one gets a new tag each time, so that the engine computes all of it again. */
static struct sweep_request *request_for(const struct point *point, struct canary *canary,
                                         uint64_t nonce)
{
    const struct fak_given *given = point->host->given;
    size_t number = (size_t)(canary - point->canaries->items);
    int64_t limit = given->count("canary_max_tokens")
                        ? given->integer("canary_max_tokens")
                        : (int64_t)fmax((double)point->usual_out, LEAST_LIMIT);
    struct sweep_request *request;
    if (*canary->key) {
        double depth = 0.1 + 0.6 * (double)(mix(number, 1) % 1000) / 1000;
        request =
            request_recall(point, mix(point->salt, ~number), depth, canary->fact, RECALL_QUESTION);
    } else if (canary->question) {
        request = fak_alloc(1, sizeof *request);
        request->query = question_query(canary->question, point->extra_body, limit);
        request->query.folds_system = point->filler->folds_system;
        request->recorded = (cJSON *)request->query.recorded;
        limit = request->query.max_tokens;
    } else {
        request = request_words(point, canary->fact);
        request->query.tools = point->canaries->tools;
    }
    tag_write(request->tag, mix(mix(point->salt, 2), nonce));
    request->query.max_tokens = (int64_t)fmax((double)limit, (double)point->least_out);
    request->query.forces_length = false;
    request->query.keeps_text = true;
    request->query.timeout_s = given->number("request_timeout_s");
    request->canary = canary;
    return request;
}

/* Where it can, one that recalls a key also runs as long as the request whose place it takes. */
struct sweep_request *request_canary(const struct point *point, size_t number)
{
    struct canaries *canaries = point->canaries;
    struct canary *canary = &canaries->items[canaries->usable[number % canaries->usable_count]];
    struct sweep_request *request = request_for(point, canary, ~number);
    request->query.forces_length = *canary->key && query_for(point, 1).forces_length &&
                                   request->query.max_tokens == (int64_t)point->usual_out;
    return request;
}

bool canaries_need_all_text(const struct canaries *canaries)
{
    return canaries && canaries->are_generated;
}

size_t canaries_usable(const struct canaries *canaries)
{
    return canaries ? canaries->usable_count : 0;
}

/* A file's keys may be words that other prompts have too, so only a wrong answer is searched. */
static void look_for_leak(const struct point *point, const struct sweep_request *request,
                          const struct fak_reply *reply, bool is_right, double index)
{
    const struct canaries *canaries = point->canaries;
    const struct canary *canary = request->canary;
    if (!canaries->keys.count || (!canaries->are_generated && (!canary || is_right)))
        return;
    FAK_AUTO char *own = canary && canary->question ? fak_json_compact(canary->question->request)
                                                    : fak_copy(canary ? canary->key : "");
    const char *key = keys_find(&canaries->keys, fak_text_string(&reply->content), own);
    key = key ? key : keys_find(&canaries->keys, fak_text_string(&reply->reasoning), own);
    for (size_t i = 0; i < reply->calls.count && !key; i++)
        key = keys_find(&canaries->keys, fak_text_string(&reply->calls.items[i].arguments), own);
    if (!key)
        return;
    FAK_AUTO char *file = fak_format(CANARIES_FILE, point->plan.name);
    FAK_AUTO char *leaks = fak_format(LEAKS_FILE, point->plan.name);
    fak_record(point->host, file, fak_json("{foreign_key: true, request?: %g}", index));
    fak_record(
        point->host, leaks,
        fak_json("{request?: %g, key: %s, reply: %p}", index, key, fak_reply_transcript(reply)));
}

/* `index` is NaN for an answer of the idle server. */
static void take_answer(const struct point *point, const struct sweep_request *request,
                        const struct fak_reply *reply, double index)
{
    struct canaries *canaries = point->canaries;
    const struct canary *canary = request->canary;
    size_t number = (size_t)(canary - canaries->items);
    struct answer_counts *counts = &canaries->counts[number];
    const char *expect = canary->question ? canary->question->expect : canary->key;
    cJSON *line =
        fak_json("{canary: %zu, request?: %g, expect?: %s, tool?: %p, reply: %p}", number, index,
                 *expect ? expect : NULL, *expect ? NULL : fak_json_clone(canaries->tools->child),
                 fak_reply_transcript(reply));
    bool is_answer = is_an_answer(reply->outcome), is_right = line_is_right(line, CONTAINS);
    *(isnan(index) ? &counts->idle : &counts->loaded) += is_answer;
    *(isnan(index) ? &counts->idle_wrong : &counts->loaded_wrong) += is_answer && !is_right;
    canaries->was_loaded |= !isnan(index);
    counts->after += isnan(index) && canaries->was_loaded && is_answer;
    counts->after_wrong += isnan(index) && canaries->was_loaded && is_answer && !is_right;
    FAK_AUTO char *file = fak_format(CANARIES_FILE, point->plan.name);
    FAK_AUTO char *replies = fak_format(REPLIES_FILE, point->plan.name);
    fak_record(point->host, replies, line);
    fak_record(point->host, file,
               fak_json("{canary: %zu, request?: %g, right?: %p, is_tool_call?: %p, "
                        "reached_limit?: %p}",
                        number, index, is_answer ? fak_json("%i", is_right) : NULL,
                        *expect ? NULL : fak_json("true"),
                        fak_equal(reply->finish_reason, "length") ? fak_json("true") : NULL));
    look_for_leak(point, request, reply, is_right, index);
}

void canaries_take_reply(const struct point *point, const struct sweep_request *request,
                         const struct fak_reply *reply)
{
    if (request->canary)
        take_answer(point, request, reply, (double)request->index);
    else
        look_for_leak(point, request, reply, false, (double)request->index);
}

/* Returns the outcome. An engine without a tool parser refuses a tool call, which a note says. */
static enum fak_outcome ask_idle(const struct point *point, struct fak_http *http, size_t number,
                                 size_t goal)
{
    struct canaries *canaries = point->canaries;
    struct canary *canary = &canaries->items[number];
    point->host->progress(canaries->idle_asked, goal, "%s, asking the idle server its canaries",
                          point->plan.title);
    int64_t start_ns = fak_now_ns();
    struct sweep_request *request = request_for(point, canary, canaries->idle_asked++);
    FAK_AUTO_REPLY struct fak_reply reply = fak_query_ask(http, point->arm, &request->query);
    if (reply.outcome == FAK_OK || !(is_tool_call(canary) || is_an_answer(reply.outcome)))
        fak_met(point->host, point->arm, &reply);
    take_answer(point, request, &reply, NAN);
    request_free(request);
    canaries->idle_ns += fak_now_ns() - start_ns;
    return reply.outcome;
}

static bool is_silent(enum fak_outcome outcome)
{
    return outcome == FAK_TIMEOUT || outcome == FAK_UNREACHABLE;
}

void canaries_ask_first(const struct point *point)
{
    struct canaries *canaries = point->canaries;
    FAK_AUTO_HTTP struct fak_http *http = fak_http_new(NULL);
    double expected =
        point->plan.requests == SIZE_MAX
            ? USUALLY_ASKED
            : ceil((double)point->plan.requests * canary_share_of(point->host->given));
    size_t goal =
        (size_t)fmin(fmax(expected, FEWEST_ASKED), fmax(GENERATED, (double)canaries->count));
    bool takes_tools = !fak_protocol_of(point->arm)->is_raw;
    for (size_t turn = 0; canaries->idle_asked < goal; turn++) {
        size_t number = turn % canaries->count;
        if (is_tool_call(&canaries->items[number]) && !takes_tools)
            continue;
        enum fak_outcome outcome = ask_idle(point, http, number, goal);
        if (is_an_answer(outcome) && canaries->counts[number].idle == 1)
            *FAK_PUSH(canaries->usable, canaries->usable_count) = number;
        takes_tools &= is_an_answer(outcome) || !is_tool_call(&canaries->items[number]);
        bool has_enough = canaries->idle_asked >= FEWEST_ASKED;
        if (is_silent(outcome) || (has_enough && !canaries->usable_count) ||
            (has_enough && fak_seconds(canaries->idle_ns) > FIRST_ROUND_S))
            return;
    }
}

struct asking {
    const struct point *point;
    struct fak_http *http;
    size_t most, failed;
};

static bool ask_again(void *context, size_t number)
{
    struct asking *asking = context;
    asking->failed += !is_an_answer(ask_idle(asking->point, asking->http, number, asking->most));
    return asking->failed < MOST_FAILED_AFTERWARDS;
}

cJSON *canaries_ask_again(const struct point *point)
{
    struct canaries *canaries = point->canaries;
    FAK_AUTO_HTTP struct fak_http *http = fak_http_new(NULL);
    const struct answer_counts *counts = canaries->counts;
    struct answer_counts total = counts_total(counts, canaries->count);
    double patience_s = fmax(FURTHER_ROUNDS_S, fak_seconds(fak_now_ns() - point->start_ns));
    size_t most =
        total.idle +
        (size_t)fmin(fmax(IDLE_FOR_EACH_LOADED * (double)total.loaded, LEAST_IDLE_BUDGET),
                     patience_s * (double)canaries->idle_asked / fak_seconds(canaries->idle_ns));
    if (!point->abandoned)
        ask_until_clear(counts, canaries->count, most, ask_again,
                        &(struct asking){point, http, most});
    return fak_json("{count: %zu, most_idle: %zu}", canaries->count, most);
}

void canaries_free(struct canaries **variable)
{
    struct canaries *canaries = FAK_TAKE(*variable);
    if (!canaries)
        return;
    free(canaries->items);
    free(canaries->counts);
    free(canaries->usable);
    free(canaries->keys.slots);
    cJSON_Delete(canaries->tools);
    free(canaries);
}
