// The matrix stages without tensor cores, or any layout that only the hardware can prove.

// A thread to a key. The query lies decoded in shared memory.
KERNEL(indexer_plain, DSA_PLAIN_THREADS)
{
    const fak_dsa_problem &problem = launch.problem;
    size_t row = block_index() / launch.parts, first_head = row * problem.index_heads;
    int stride = (int)dsa_score_stride(&problem);
    const uint8_t *pages = dsa_pages_of(&problem, &launch.buffers, row);
    float *query = static_cast<float *>(shared_memory());
    for (int at = thread_index(); at < problem.index_heads * DSA_INDEX_DIM; at += DSA_PLAIN_THREADS)
        query[at] = dsa_from_e4m3(launch.buffers.index_q[first_head * DSA_INDEX_DIM + at]);
    block_barrier();
    for (int token = (int)(block_index() % launch.parts) * DSA_PLAIN_THREADS + thread_index();
         token < stride; token += launch.parts * DSA_PLAIN_THREADS) {
        float key[DSA_INDEX_DIM], sum = 0;
        UNROLL for (int dim = 0; dim < DSA_INDEX_DIM; dim++) key[dim] =
            dsa_from_e4m3(dsa_key(pages, token)[dim]);
        for (int head = 0; head < problem.index_heads; head++) {
            float dot = 0;
            UNROLL for (int dim = 0; dim < DSA_INDEX_DIM; dim++) dot +=
                query[head * DSA_INDEX_DIM + dim] * key[dim];
            sum += launch.buffers.weights[first_head + head] * fmaxf(dot, 0);
        }
        launch.buffers.scores[row * stride + token] =
            token < dsa_visible(&problem, row) ? sum * dsa_key_scale(pages, token) : -INFINITY;
    }
}

DEVICE float plain_logit(const fak_dsa_problem &problem, const uint16_t *query,
                         const uint8_t *cached)
{
    float dot = 0;
    for (int dim = 0; dim < DSA_KEY_DIM; dim++)
        dot += dsa_from_bf16(query[dim]) * dsa_cached(&problem, cached, dim);
    return dot * problem.scale;
}

// A block to a head. Its threads take a key each for the logits, and then four dimensions each.
KERNEL(attention_plain, DSA_PLAIN_THREADS)
{
    enum {
        OWN = DSA_LATENT / DSA_PLAIN_THREADS
    };
    const fak_dsa_problem &problem = launch.problem;
    size_t row = block_index() / problem.heads, row_bytes = dsa_row_bytes(&problem);
    const int32_t *indices = launch.buffers.indices + row * problem.topk;
    const uint8_t *cache = dsa_cache_of(&problem, &launch.buffers, row);
    float *logits = static_cast<float *>(shared_memory()), peak = -INFINITY, mass = 0,
          sums[OWN] = {};
    for (int first = 0; first < problem.topk; first += DSA_PLAIN_THREADS) {
        int slot = first + thread_index();
        logits[thread_index()] =
            slot < problem.topk && dsa_attends(&problem, indices[slot])
                ? plain_logit(problem, launch.buffers.q + block_index() * DSA_KEY_DIM,
                              cache + indices[slot] * row_bytes)
                : -INFINITY;
        block_barrier();
        for (int key = 0; key < DSA_PLAIN_THREADS; key++) {
            if (logits[key] == -INFINITY)
                continue;
            float higher = fmaxf(peak, logits[key]), decay = expf(peak - higher),
                  weight = expf(logits[key] - higher);
            peak = higher;
            mass = mass * decay + weight;
            UNROLL for (int i = 0; i < OWN; i++) sums[i] =
                sums[i] * decay + weight * dsa_cached(&problem,
                                                      cache + indices[first + key] * row_bytes,
                                                      i * DSA_PLAIN_THREADS + thread_index());
        }
        block_barrier();
    }
    UNROLL for (int i = 0; i < OWN; i++)
        launch.buffers.out[block_index() * DSA_LATENT + i * DSA_PLAIN_THREADS + thread_index()] =
        dsa_to_bf16(mass > 0 ? sums[i] / mass : 0);
    if (thread_index() == 0)
        launch.buffers.lse[block_index()] = mass > 0 ? peak + logf(mass) : INFINITY;
}
