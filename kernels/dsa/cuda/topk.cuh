// A block selects from one row. Three histograms, of 11, 11 and 10 bits, find the rank of the kth
// score. Each warp then counts what it takes of its own stretch, and writes that in order.

enum {
    TOPK_WARPS = DSA_TOPK_THREADS / DSA_WARP,
    TOPK_OWN_BINS = DSA_TOPK_BINS / DSA_TOPK_THREADS
};

struct topk_shared {
    uint32_t bins[DSA_TOPK_BINS];
    uint32_t warp_sums[TOPK_WARPS], above[TOPK_WARPS], tied[TOPK_WARPS];
    uint32_t digit, passed, unused[TOPK_WARPS - 2];
};

static_assert(sizeof(topk_shared) == 4 * DSA_TOPK_WORDS, "the host sizes shared memory by this");

struct topk_row {
    const float *scores;
    const uint32_t *held; // their ranks, or null if they don't fit
    int count;
};

DEVICE uint32_t rank_at(const topk_row &row, int at)
{
    return at >= row.count ? 0 : row.held ? row.held[at] : dsa_rank_of(row.scores[at]);
}

// The sum of `value` over the threads before this one.
DEVICE uint32_t sum_before(topk_shared &shared, uint32_t value)
{
    uint32_t sum = value;
    UNROLL for (int step = 1; step < DSA_WARP; step *= 2)
    {
        uint32_t earlier = warp_read(sum, (lane_index() - step) & (DSA_WARP - 1));
        sum += lane_index() >= step ? earlier : 0;
    }
    if (lane_index() == DSA_WARP - 1)
        shared.warp_sums[warp_index()] = sum;
    block_barrier();
    for (int warp = 0; warp < warp_index(); warp++)
        sum += shared.warp_sums[warp];
    return sum - value;
}

// Of the ranks that match `cut` above this digit, finds the digit of the `wanted`th highest.
DEVICE void refine_cut(topk_shared &shared, const topk_row &row, int shift, int bits, uint32_t &cut,
                       uint32_t &wanted)
{
    uint32_t *own = shared.bins + DSA_TOPK_BINS - TOPK_OWN_BINS * (thread_index() + 1), total = 0;
    uint32_t settled = shift + bits < 32 ? ~0U << (shift + bits) : 0;
    UNROLL for (int i = 0; i < TOPK_OWN_BINS; i++) own[i] = 0;
    block_barrier();
    for (int at = thread_index(); at < row.count; at += DSA_TOPK_THREADS) {
        uint32_t rank = rank_at(row, at);
        if ((rank & settled) == cut)
            shared_increment(&shared.bins[(rank & ~settled) >> shift]);
    }
    block_barrier();
    UNROLL for (int i = 0; i < TOPK_OWN_BINS; i++) total += own[i];
    uint32_t passed = sum_before(shared, total);
    UNROLL for (int i = TOPK_OWN_BINS - 1; i >= 0; i--)
    {
        if (passed < wanted && wanted <= passed + own[i]) {
            shared.digit = (uint32_t)(own + i - shared.bins);
            shared.passed = passed;
        }
        passed += own[i];
    }
    block_barrier();
    cut |= shared.digit << shift;
    wanted -= shared.passed;
}

// Takes all above the cut, and the first `ties` at it. Returns how many that makes.
DEVICE int write_selection(topk_shared &shared, const topk_row &row, uint32_t cut, int ties,
                           int32_t *indices)
{
    int stretch = (row.count + DSA_TOPK_THREADS - 1) / DSA_TOPK_THREADS * DSA_WARP;
    int from = warp_index() * stretch + lane_index(), above = 0, tied = 0, all_above = 0;
    for (int at = from; at < from + stretch; at += DSA_WARP) {
        uint32_t rank = rank_at(row, at);
        above += bits_set(warp_vote(rank > cut));
        tied += bits_set(warp_vote(rank == cut));
    }
    if (lane_index() == 0) {
        shared.above[warp_index()] = above;
        shared.tied[warp_index()] = tied;
    }
    block_barrier();
    above = tied = 0;
    for (int warp = 0; warp < TOPK_WARPS; warp++) {
        all_above += (int)shared.above[warp];
        above += warp < warp_index() ? (int)shared.above[warp] : 0;
        tied += warp < warp_index() ? (int)shared.tied[warp] : 0;
    }
    for (int at = from; at < from + stretch; at += DSA_WARP) {
        uint32_t rank = rank_at(row, at), earlier = (1U << lane_index()) - 1;
        uint32_t higher = warp_vote(rank > cut), equal = warp_vote(rank == cut);
        int tied_before = tied + bits_set(equal & earlier);
        if (rank > cut || (rank == cut && tied_before < ties))
            indices[above + bits_set(higher & earlier) +
                    (tied_before < ties ? tied_before : ties)] = at;
        above += bits_set(higher);
        tied += bits_set(equal);
    }
    return all_above + ties;
}

KERNEL(topk_select, DSA_TOPK_THREADS)
{
    const fak_dsa_problem &problem = launch.problem;
    topk_shared &shared = *static_cast<topk_shared *>(shared_memory());
    uint32_t *held = launch.holds_row ? reinterpret_cast<uint32_t *>(&shared + 1) : nullptr;
    topk_row row = {launch.buffers.scores + block_index() * dsa_score_stride(&problem), held,
                    dsa_visible(&problem, block_index())};
    for (int at = thread_index(); held && at < row.count; at += DSA_TOPK_THREADS)
        held[at] = dsa_rank_of(row.scores[at]);
    block_barrier();
    uint32_t cut = 0, wanted = problem.topk;
    if (row.count > problem.topk) {
        refine_cut(shared, row, 21, 11, cut, wanted);
        refine_cut(shared, row, 10, 11, cut, wanted);
        refine_cut(shared, row, 0, 10, cut, wanted);
    }
    int32_t *indices = launch.buffers.indices + block_index() * problem.topk;
    int taken = write_selection(shared, row, cut, cut ? (int)wanted : 0, indices);
    for (int at = taken + thread_index(); at < problem.topk; at += DSA_TOPK_THREADS)
        indices[at] = -1;
}
