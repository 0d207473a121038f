#include "fakrun/random.h"
#include "plugins/fanbench/fanbench.h"

#define REREAD_CHANCE 0.7

enum {
    ROUTES = 8,
    PRIVATE_USERS = 3,
};

const struct profile *profile_named(const char *name)
{
    static const struct profile profiles[] = {
        {"research", "research-goal", 4, {0.55, 0.15, 0.06, 0.06, 0.04, 0}},
        {"write-heavy", "write-goal", 4, {0.40, 0.10, 0.05, 0.05, 0.05, 0.25}},
        {"no-share", "no-share", 0, {0, 0.20, 0.06, 0.06, 0.04, 0}},
    };
    size_t index = FAK_COUNT(profiles) - 1;
    while (index && !fak_equal(profiles[index].name, name))
        index--;
    return &profiles[index];
}

struct generator {
    struct fak_random random;
    size_t agent, *history, history_size; /* the private users that this agent has read */
};

static double uniform(struct generator *generator)
{
    return (double)(fak_random_next(&generator->random) >> 11) * 0x1p-53;
}

static size_t below(struct generator *generator, size_t bound)
{
    return fak_random_below(&generator->random, bound);
}

static struct fak_tool_call reading(const char *tool, cJSON *arguments)
{
    return (struct fak_tool_call){tool, arguments, .read_only = true, .idempotent = true};
}

static struct fak_tool_call search(size_t route)
{
    static const char *const airports[ROUTES] = {"AMS", "CPH", "HEL", "OSL",
                                                 "VIE", "PRG", "DUB", "ATH"};
    return reading("search_direct_flight",
                   fak_json("{origin: 'LIS', destination: %s}", airports[route]));
}

static struct fak_tool_call private_read(struct generator *generator, bool may_repeat)
{
    size_t user;
    if (may_repeat && generator->history_size && uniform(generator) < REREAD_CHANCE)
        user = generator->history[below(generator, generator->history_size)];
    else
        user = generator->history[generator->history_size++] = below(generator, PRIVATE_USERS);
    FAK_AUTO char *id = fak_format("c-%zu-%zu", generator->agent, user);
    return reading("get_user_details", fak_json("{user_id: %s}", id));
}

static struct fak_tool_call draw_call(struct generator *generator, const struct profile *profile)
{
    enum action action = 0;
    for (double chance = uniform(generator), sum = 0;
         action < ACTION_COUNT && chance >= (sum += profile->chances[action]);)
        action++;
    if (action == SHARED)
        return search(below(generator, ROUTES));
    if (action == STATIC)
        return reading("list_all_airports", fak_json("{}"));
    if (action == REPEAT || action == ACTION_COUNT)
        return private_read(generator, action == REPEAT);
    size_t first = below(generator, action == ALIAS ? 2 : action == PURE ? 1000 : ROUTES);
    size_t second = below(generator, action == ALIAS ? 900 : action == PURE ? 1000 : 9000);
    if (action == ALIAS)
        return reading("convert_currency",
                       fak_json(first ? "{source: 'EUR', target: 'NOK', amount: %zu}"
                                      : "{from: 'EUR', to: 'NOK', amount: %zu}",
                                50 + second));
    if (action == PURE)
        return reading("calculate", fak_json("{a: %zu, b: %zu}", first, second));
    FAK_AUTO char *flight = fak_format("FK%zu-%zu", first, second);
    return (struct fak_tool_call){
        "book_flight", fak_json("{user_id: 'c-0', flight_id: %s}", flight), .destructive = true};
}

struct workload workload_draw(const struct profile *profile, size_t agents, size_t turns,
                              uint64_t seed, size_t trial)
{
    struct workload workload = {
        fak_alloc(profile->plan_reads + agents * turns, sizeof *workload.calls),
        profile->plan_reads, agents, turns};
    FAK_AUTO size_t *history = fak_alloc(turns, sizeof *history);
    struct generator generator = {{seed}, .history = history};
    const uint64_t stream[] = {agents, turns, trial};
    for (size_t i = 0; i < FAK_COUNT(stream); i++)
        generator.random.state = fak_random_next(&generator.random) ^ stream[i];
    struct fak_tool_call *call = workload.calls;
    for (size_t route = 0; route < workload.plan; route++)
        *call++ = search(route);
    for (; generator.agent < agents; generator.agent++) {
        generator.history_size = 0;
        for (size_t turn = 0; turn < turns; turn++)
            *call++ = draw_call(&generator, profile);
    }
    return workload;
}

void workload_free(struct workload *workload)
{
    for (size_t i = 0; i < workload->plan + workload->agents * workload->turns; i++)
        cJSON_Delete((cJSON *)workload->calls[i].arguments);
    free(workload->calls);
}
