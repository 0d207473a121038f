// Kernels that only move bytes or only multiply. Each writes its result under a condition that
// never holds, so that the compiler must keep the work.

KERNEL(stream_copy, DSA_STREAM_THREADS)
{
    for (size_t at = block_index() * DSA_STREAM_THREADS + thread_index(); at < launch.count;
         at += block_count() * DSA_STREAM_THREADS)
        static_cast<uint4 *>(launch.to)[at] = static_cast<const uint4 *>(launch.from)[at];
}

// It reads zeros, to push all else out of L2 and leave nothing there to be written back.
KERNEL(stream_read, DSA_STREAM_THREADS)
{
    uint32_t seen = 0;
    for (size_t at = block_index() * DSA_STREAM_THREADS + thread_index(); at < launch.count;
         at += block_count() * DSA_STREAM_THREADS) {
        uint4 piece = static_cast<const uint4 *>(launch.from)[at];
        seen |= piece.x | piece.y | piece.z | piece.w;
    }
    if (seen)
        *static_cast<uint32_t *>(launch.from) = 0;
}

KERNEL(burn_mma, DSA_STREAM_THREADS)
{
    uint32_t pair = bf16_pair((float)lane_index(), 1);
    const uint32_t a[4] = {pair, pair, pair, pair};
    float chains[DSA_BURN_CHAINS][4] = {}, total = 0;
    for (size_t step = 0; step < launch.count; step++)
        UNROLL for (int i = 0; i < DSA_BURN_CHAINS; i++) mma_bf16(chains[i], a, pair, pair + i);
    UNROLL for (int i = 0; i < DSA_BURN_CHAINS; i++) total +=
        chains[i][0] + chains[i][1] + chains[i][2] + chains[i][3];
    if (total < 0)
        *static_cast<float *>(launch.to) = total;
}
