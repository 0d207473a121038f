// A warp keeps the whole query in registers, and streams keys past it straight from memory, 32 at a
// time. A dot product doesn't care for the order of its terms, so each lane loads whole 16-byte
// pieces, of keys and query alike, in place of the pairs that the mma's layout names.

enum {
    INDEXER_STEPS = DSA_INDEX_DIM / 16,
    INDEXER_KEYS = 32
};

struct lane_codes {
    uint32_t words[INDEXER_STEPS];
};

DEVICE lane_codes load_codes(const uint8_t *vector)
{
    const uint4 *pieces = reinterpret_cast<const uint4 *>(vector) + lane_index() % 4;
    uint4 first = pieces[0], second = pieces[4];
    return {{first.x, first.y, first.z, first.w, second.x, second.y, second.z, second.w}};
}

template <int GROUPS> struct lane_query {
    uint32_t halves[GROUPS][INDEXER_STEPS][2]; // a group is eight heads
    float weights[GROUPS][2];
};

template <int GROUPS>
DEVICE void load_query(const fak_dsa_buffers &buffers, size_t row, lane_query<GROUPS> &query)
{
    UNROLL for (int group = 0; group < GROUPS; group++)
    {
        size_t first = (row * GROUPS + group) * 8;
        lane_codes codes = load_codes(buffers.index_q + (first + lane_index() / 4) * DSA_INDEX_DIM);
        UNROLL for (int half = 0; half < 2; half++)
        {
            query.weights[group][half] = buffers.weights[first + lane_index() % 4 * 2 + half];
            UNROLL for (int step = 0; step < INDEXER_STEPS; step++)
                query.halves[group][step][half] =
                e4m3_pair_to_f16((uint16_t)(codes.words[step] >> 16 * half));
        }
    }
}

// The weighted sums of two keys, eight apart.
template <int GROUPS>
DEVICE void score_pair(const lane_query<GROUPS> &query, const lane_codes &upper,
                       const lane_codes &lower, float &upper_sum, float &lower_sum)
{
    float dots[GROUPS][4] = {};
    UNROLL for (int step = 0; step < INDEXER_STEPS; step++)
    {
        uint32_t above = upper.words[step], below = lower.words[step];
        const uint32_t keys[4] = {
            e4m3_pair_to_f16((uint16_t)above), e4m3_pair_to_f16((uint16_t)below),
            e4m3_pair_to_f16((uint16_t)(above >> 16)), e4m3_pair_to_f16((uint16_t)(below >> 16))};
        UNROLL for (int group = 0; group < GROUPS; group++)
            mma_f16(dots[group], keys, query.halves[group][step][0], query.halves[group][step][1]);
    }
    float sums[2] = {};
    UNROLL for (int group = 0; group < GROUPS; group++) UNROLL for (int i = 0; i < 4; i++)
        sums[i / 2] += query.weights[group][i % 2] * fmaxf(dots[group][i], 0);
    upper_sum = quad_sum(sums[0]);
    lower_sum = quad_sum(sums[1]);
}

template <int GROUPS> DEVICE void index_row(const fak_dsa_launch &launch)
{
    const int warps = DSA_INDEXER_THREADS / DSA_WARP, g = lane_index() / 4, t = lane_index() % 4;
    size_t row = block_index() / launch.parts;
    int stride = (int)dsa_score_stride(&launch.problem),
        visible = dsa_visible(&launch.problem, row);
    const uint8_t *pages = dsa_pages_of(&launch.problem, &launch.buffers, row);
    lane_query<GROUPS> query;
    load_query(launch.buffers, row, query);
    for (int first = ((int)(block_index() % launch.parts) * warps + warp_index()) * INDEXER_KEYS;
         first < stride; first += launch.parts * warps * INDEXER_KEYS) {
        int own = first + 8 * t + g; // the key whose score this lane writes
        float score = -INFINITY;
        if (first < visible) {
            lane_codes keys[4];
            float sums[4], scale = dsa_key_scale(pages, own);
            UNROLL for (int i = 0; i < 4; i++) keys[i] =
                load_codes(dsa_key(pages, first + 8 * i + g));
            score_pair(query, keys[0], keys[1], sums[0], sums[1]);
            score_pair(query, keys[2], keys[3], sums[2], sums[3]);
            UNROLL for (int i = 0; i < 4; i++) score =
                i == t && own < visible ? sums[i] * scale : score;
        }
        launch.buffers.scores[row * stride + own] = score;
    }
}

KERNEL(indexer_mma_32, DSA_INDEXER_THREADS)
{
    index_row<4>(launch);
}
KERNEL(indexer_mma_64, DSA_INDEXER_THREADS)
{
    index_row<8>(launch);
}
