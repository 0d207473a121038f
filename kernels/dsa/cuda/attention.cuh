// A block takes 64 heads through a row's keys, 64 at a step, while the next step's rows arrive.
// For the logits, each of its eight warps has 16 heads and 32 keys. For the values, each has all
// heads and 64 of the 512 dimensions, whose sums stay in its registers.

typedef uint16_t tile_rows[DSA_TILE][DSA_TILE_STRIDE];

struct attention_shared {
    // In decode, the second tile of keys takes the FP8 rows as they arrive. Once the logits are
    // done, the weights overwrite the keys' RoPE columns, which the values don't need.
    tile_rows query, keys[2];
    float peaks[2][DSA_TILE], masses[2][DSA_TILE]; // by the half of the keys
    float decay[DSA_TILE];
};

static_assert(sizeof(attention_shared) == DSA_ATTENTION_SHARED_BYTES,
              "the host asks for this much");

struct attention_job {
    const fak_dsa_problem *problem;
    const int32_t *indices;
    const uint8_t *cache;
    size_t first_head;  // over all rows
    int part, from, to; // `from` and `to` count indices
};

// The running softmax of a lane's two heads, in base 2. `mass` covers only the lane's own keys.
struct softmax {
    float peak[2], mass[2];
};

typedef float value_sums[4][8][4]; // 16 heads, 8 dimensions, and the mma's four

#define LOG2_E 1.44269504F

DEVICE int32_t token_at(const attention_job &job, int slot)
{
    int32_t token = slot < job.to ? job.indices[slot] : -1;
    return dsa_attends(job.problem, token) ? token : -1;
}

// Four threads to a row. A skipped row becomes zeros, since a weight of 0 would not cancel a NaN.
template <int ROW_BYTES>
DEVICE void request_rows(const attention_job &job, int first, tile_rows &tile)
{
    int32_t token = token_at(job, first + thread_index() / 4);
    const uint8_t *from = job.cache + (size_t)(token < 0 ? 0 : token) * ROW_BYTES;
    uint8_t *to = reinterpret_cast<uint8_t *>(tile[thread_index() / 4]);
    for (int at = thread_index() % 4 * 16; at < ROW_BYTES; at += 64)
        copy_async(to + at, from + at, token >= 0);
}

DEVICE uint32_t scaled_pair(uint32_t codes, float scale)
{
    uint32_t halves = e4m3_pair_to_f16((uint16_t)codes);
    return bf16_pair(f16_to_float((uint16_t)halves) * scale,
                     f16_to_float((uint16_t)(halves >> 16)) * scale);
}

// A warp decodes a row at a time, a lane eight values.
DEVICE void decode_rows(const tile_rows &raw, tile_rows &keys)
{
    for (int row = warp_index(); row < DSA_TILE; row += DSA_ATTENTION_THREADS / DSA_WARP) {
        const uint8_t *from = reinterpret_cast<const uint8_t *>(raw[row]);
        UNROLL for (int half = 0; half < 2; half++)
        {
            int dim = (half * DSA_WARP + lane_index()) * 8;
            float scale = reinterpret_cast<const float *>(from + DSA_LATENT)[dim / DSA_GROUP];
            uint2 codes = *reinterpret_cast<const uint2 *>(from + dim);
            *reinterpret_cast<uint4 *>(keys[row] + dim) =
                uint4{scaled_pair(codes.x, scale), scaled_pair(codes.x >> 16, scale),
                      scaled_pair(codes.y, scale), scaled_pair(codes.y >> 16, scale)};
        }
        reinterpret_cast<uint32_t *>(keys[row] + DSA_LATENT)[lane_index()] =
            reinterpret_cast<const uint32_t *>(from + DSA_ROPE_AT)[lane_index()];
    }
}

// For the logits: the first of this lane's two heads, and of its warp's keys.
DEVICE int own_head()
{
    return warp_index() % 4 * 16 + lane_index() / 4;
}
DEVICE int own_keys()
{
    return warp_index() / 4 * 32;
}

DEVICE void find_logits(const attention_job &job, int first, const tile_rows &query,
                        const tile_rows &keys, float (&logits)[4][4])
{
    const int lane = lane_index();
    const uint16_t *heads = query[warp_index() % 4 * 16 + lane % 16] + lane / 16 * 8;
    const uint16_t *columns = keys[own_keys() + lane / 16 * 8 + lane % 8] + lane / 8 % 2 * 8;
    UNROLL_BY(6) for (int dim = 0; dim < DSA_KEY_DIM; dim += 16)
    {
        uint32_t a[4], b[4];
        load_matrices(a, heads + dim);
        UNROLL for (int pair = 0; pair < 2; pair++)
        {
            load_matrices(b, columns + pair * 16 * DSA_TILE_STRIDE + dim);
            mma_bf16(logits[2 * pair], a, b[0], b[1]);
            mma_bf16(logits[2 * pair + 1], a, b[2], b[3]);
        }
    }
    uint32_t present = warp_vote(token_at(job, first + own_keys() + lane) >= 0);
    UNROLL for (int group = 0; group < 4; group++) UNROLL for (int i = 0; i < 4; i++)
        logits[group][i] = present >> (group * 8 + lane % 4 * 2 + i % 2) & 1
                               ? logits[group][i] * (job.problem->scale * LOG2_E)
                               : -INFINITY;
}

DEVICE void weigh(attention_shared &shared, tile_rows &keys, const float (&logits)[4][4],
                  softmax &running)
{
    UNROLL for (int i = 0; i < 2; i++)
    {
        float peak = running.peak[i];
        UNROLL for (int group = 0; group < 4; group++) peak =
            fmaxf(peak, fmaxf(logits[group][2 * i], logits[group][2 * i + 1]));
        peak = quad_max(peak);
        if (lane_index() % 4 == 0)
            shared.peaks[warp_index() / 4][own_head() + 8 * i] = peak;
    }
    block_barrier();
    UNROLL for (int i = 0; i < 2; i++)
    {
        int head = own_head() + 8 * i;
        float peak = fmaxf(shared.peaks[0][head], shared.peaks[1][head]),
              base = peak == -INFINITY ? 0 : peak;
        float decay = exp2f(running.peak[i] - base);
        running.peak[i] = peak;
        running.mass[i] *= decay;
        UNROLL for (int group = 0; group < 4; group++)
        {
            float left = exp2f(logits[group][2 * i] - base),
                  right = exp2f(logits[group][2 * i + 1] - base);
            running.mass[i] += left + right;
            *reinterpret_cast<uint32_t *>(keys[head] + DSA_LATENT + own_keys() + group * 8 +
                                          lane_index() % 4 * 2) = bf16_pair(left, right);
        }
        if (own_keys() == 0 && lane_index() % 4 == 0)
            shared.decay[head] = decay;
    }
    block_barrier();
}

DEVICE void add_values(const attention_shared &shared, const tile_rows &keys, value_sums &sums)
{
    const int lane = lane_index();
    UNROLL for (int heads = 0; heads < 4; heads++)
    {
        const float decay[2] = {shared.decay[heads * 16 + lane / 4],
                                shared.decay[heads * 16 + lane / 4 + 8]};
        UNROLL for (int dims = 0; dims < 8; dims++) UNROLL for (int i = 0; i < 4; i++)
            sums[heads][dims][i] *= decay[i / 2];
    }
    UNROLL for (int key = 0; key < DSA_TILE; key += 16)
    {
        uint32_t weights[4][4], values[4];
        UNROLL for (int heads = 0; heads < 4; heads++) load_matrices(
            weights[heads], keys[heads * 16 + lane % 16] + DSA_LATENT + key + lane / 16 * 8);
        UNROLL for (int dims = 0; dims < 8; dims += 2)
        {
            load_transposed(values,
                            keys[key + lane % 16] + warp_index() * 64 + (dims + lane / 16) * 8);
            UNROLL for (int heads = 0; heads < 4; heads++)
            {
                mma_bf16(sums[heads][dims], weights[heads], values[0], values[1]);
                mma_bf16(sums[heads][dims + 1], weights[heads], values[2], values[3]);
            }
        }
    }
}

DEVICE void write_lse(const fak_dsa_launch &launch, const attention_job &job,
                      attention_shared &shared, const softmax &running)
{
    UNROLL for (int i = 0; i < 2; i++)
    {
        float mass = quad_sum(running.mass[i]);
        if (lane_index() % 4 == 0)
            shared.masses[warp_index() / 4][own_head() + 8 * i] = mass;
    }
    block_barrier();
    UNROLL for (int i = 0; i < 2; i++)
    {
        int head = own_head() + 8 * i;
        float mass = shared.masses[0][head] + shared.masses[1][head],
              lse = running.peak[i] + log2f(mass);
        if (own_keys() != 0 || lane_index() % 4 != 0)
            continue;
        if (launch.parts > 1)
            launch.partial_lse[(job.first_head + head) * launch.parts + job.part] = lse;
        else
            launch.buffers.lse[job.first_head + head] = mass > 0 ? lse / LOG2_E : INFINITY;
    }
}

DEVICE void write_out(const fak_dsa_launch &launch, const attention_job &job,
                      const attention_shared &shared, const value_sums &sums)
{
    UNROLL for (int eighth = 0; eighth < 8; eighth++)
    {
        int head = eighth * 8 + lane_index() / 4, dim = warp_index() * 64 + lane_index() % 4 * 2;
        float mass = shared.masses[0][head] + shared.masses[1][head],
              share = mass > 0 ? 1 / mass : 0;
        size_t at = ((job.first_head + head) * launch.parts + job.part) * DSA_LATENT + dim;
        UNROLL for (int dims = 0; dims < 8; dims++)
        {
            float left = sums[eighth / 2][dims][eighth % 2 * 2] * share,
                  right = sums[eighth / 2][dims][eighth % 2 * 2 + 1] * share;
            if (launch.parts > 1)
                *reinterpret_cast<float2 *>(launch.partial_out + at + dims * 8) =
                    float2{left, right};
            else
                *reinterpret_cast<uint32_t *>(launch.buffers.out + at + dims * 8) =
                    bf16_pair(left, right);
        }
    }
}

// Where the padding begins, to within a warp's width. Every warp finds the same.
DEVICE int slots_used(const fak_dsa_problem &problem, const int32_t *indices)
{
    int used = problem.topk;
    for (; used > 0; used -= DSA_WARP) {
        int slot = used - 1 - lane_index();
        if (warp_vote(slot >= 0 && dsa_attends(&problem, indices[slot])))
            break;
    }
    return used > 0 ? used : 0;
}

DEVICE attention_job job_of(const fak_dsa_launch &launch)
{
    const fak_dsa_problem &problem = launch.problem;
    size_t first_head = block_index() / launch.parts * DSA_TILE, row = first_head / problem.heads;
    const int32_t *indices = launch.buffers.indices + row * problem.topk;
    int part = (int)(block_index() % launch.parts), used = slots_used(problem, indices);
    int steps = (used + DSA_TILE - 1) / DSA_TILE, to = steps * (part + 1) / launch.parts * DSA_TILE;
    return {&problem,
            indices,
            dsa_cache_of(&problem, &launch.buffers, row),
            first_head,
            part,
            steps * part / launch.parts * DSA_TILE,
            to < used ? to : used};
}

template <int ROW_BYTES> DEVICE void attend(const fak_dsa_launch &launch)
{
    const bool coded = ROW_BYTES == DSA_DECODE_ROW_BYTES;
    attention_shared &shared = *static_cast<attention_shared *>(shared_memory());
    const attention_job job = job_of(launch);
    const uint16_t *asked = launch.buffers.q + (job.first_head + thread_index() / 4) * DSA_KEY_DIM;
    for (int dim = thread_index() % 4 * 8; dim < DSA_KEY_DIM; dim += 32)
        copy_async(shared.query[thread_index() / 4] + dim, asked + dim, true);
    int arriving = 1;
    request_rows<ROW_BYTES>(job, job.from, shared.keys[arriving]);
    softmax running = {{-INFINITY, -INFINITY}, {0, 0}};
    value_sums sums = {};
    for (int first = job.from; first < job.to; first += DSA_TILE) {
        await_copies();
        block_barrier();
        if (coded) {
            decode_rows(shared.keys[1], shared.keys[0]);
            block_barrier();
        } else {
            arriving ^= 1;
        }
        if (first + DSA_TILE < job.to)
            request_rows<ROW_BYTES>(job, first + DSA_TILE, shared.keys[arriving]);
        tile_rows &keys = shared.keys[arriving ^ 1];
        float logits[4][4] = {};
        find_logits(job, first, shared.query, keys, logits);
        weigh(shared, keys, logits, running);
        add_values(shared, keys, sums);
    }
    await_copies(); // of a part that had no step
    write_lse(launch, job, shared, running);
    write_out(launch, job, shared, sums);
}

KERNEL(attention_mma_decode, DSA_ATTENTION_THREADS)
{
    attend<DSA_DECODE_ROW_BYTES>(launch);
}
KERNEL(attention_mma_prefill, DSA_ATTENTION_THREADS)
{
    attend<DSA_PREFILL_ROW_BYTES>(launch);
}

// A block merges the parts of one head.
KERNEL(attention_merge, DSA_PLAIN_THREADS)
{
    const float *lses = launch.partial_lse + block_index() * launch.parts;
    float peak = -INFINITY, mass = 0;
    for (int part = 0; part < launch.parts; part++)
        peak = fmaxf(peak, lses[part]);
    for (int part = 0; peak > -INFINITY && part < launch.parts; part++)
        mass += exp2f(lses[part] - peak);
    for (int dim = thread_index(); dim < DSA_LATENT; dim += DSA_PLAIN_THREADS) {
        float sum = 0;
        for (int part = 0; mass > 0 && part < launch.parts; part++)
            sum += exp2f(lses[part] - peak) / mass *
                   launch.partial_out[(block_index() * launch.parts + part) * DSA_LATENT + dim];
        launch.buffers.out[block_index() * DSA_LATENT + dim] = dsa_to_bf16(sum);
    }
    if (thread_index() == 0)
        launch.buffers.lse[block_index()] = mass > 0 ? (peak + log2f(mass)) / LOG2_E : INFINITY;
}
