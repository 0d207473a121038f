/* The cost model. Nothing in it is measured. */
#include <math.h>

#include "plugins/fanbench/fanbench.h"

const struct column columns[] = {
    {"agents", "exact", 0},
    {"sub_turns", "exact", 0},
    {"prefix_tokens", "exact", 0},
    {"calls", "exact", 0},
    {"shared_saved_p50", "sampled", 0},
    {"isolated_saved_p50", "sampled", 0},
    {"cross_uplift_p50", "sampled", 0},
    {"prefix_tokens_saved", "modelled", 0},
    {"token_mult_naive", "modelled", 4},
    {"token_mult_reuse", "modelled", 4},
    {"tax_clawed_back", "modelled", 4},
    {"critical_path_turns", "modelled", 1},
    {"total_work_turns", "modelled", 1},
    {"parallel_speedup", "modelled", 3},
    {"agent_turns_per_sec", "modelled", 4},
    {"dedup_tokens_saved", "modelled", 0},
    {"net_tokens_saved", "modelled", 0},
    {"net_dollars_saved", "modelled", 6},
    {"capped_parallel_speedup", "modelled", -1},
    {"prefix_dollars_saved", "modelled", -1},
    {"dedup_dollars_saved", "modelled", -1},
    {0},
};

cJSON *model_row(const struct fak_given *given, struct cell cell)
{
    double n = cell.agents, suffix = given->number("suffix_tokens"),
           decode = given->number("decode_tokens_per_turn");
    double fold = given->number("fold_tokens_per_agent"), own = suffix + cell.turns * decode;
    double single = cell.prefix + own, naive = n * single + n * fold;
    double reuse = cell.prefix * (given->number("cache_write_mult") +
                                  (n - 1) * given->number("cache_read_mult")) +
                   n * own + n * fold;
    double folds = ceil(n * fold / given->number("fold_budget_tokens"));
    double critical = 1 + cell.turns + folds, total = 1 + n * cell.turns + folds;
    double dedup = cell.uplift * (suffix + decode) + 0.0, net = trunc(naive - reuse) + dedup;
    double price_in = given->number("dollars_per_mtok_in"),
           price_out = given->number("dollars_per_mtok_out");
    const double values[] = {
        n,
        cell.turns,
        cell.prefix,
        cell.calls,
        cell.shared,
        cell.isolated,
        cell.uplift,
        (n - 1) * cell.prefix,
        naive / single,
        reuse / single,
        fmin(fmax((naive - reuse) / (naive - single), 0), 1),
        critical,
        total,
        total / critical,
        total / (critical * given->number("model_turn_latency_ms") / 1000),
        dedup,
        net,
        net / 1e6 * price_in,
        total / (1 + cell.turns * ceil(n / given->number("max_concurrency")) + folds),
        (naive - reuse) / 1e6 * price_in,
        cell.uplift * (suffix * price_in + decode * price_out) / 1e6,
    };
    cJSON *row = fak_json("{}");
    for (size_t i = 0; i < FAK_COUNT(values); i++)
        fak_json_set(row, columns[i].name, fak_json("%g", values[i]));
    return row;
}
