/* The one matrix product under both matrix stages, for any width of vector.
 *
 * A product's operands are words of 32 bits, each with DEPTH neighbours along the dimension that
 * is summed: one float, or two bf16. Words are kept in floats. Sums are always floats.
 *
 * An instruction set's file defines these, and then includes kernels.h:
 *   FEATURES, LANES, TILE_ROWS (at most 8), DEPTH
 *   vector, vector_bits              LANES floats, and as many signed integers
 *   splat(x), larger(a, b), nearest_whole(a), multiply_add(a, b, c)
 *   folded(a)                        eight floats with the same sum
 *   decode_e4m3(codes, values)       two vectors, of 1 / E4M3_AS_HALF the codes' values
 *   dot(sums, words, words)          adds the products of each pair of words
 *   store_words(words, values)       of two vectors of neighbours
 *   copy_bf16(words, values)         of as many neighbours
 *   word_across(rows)                of DEPTH vectors, whose lanes are neighbours
 *   transpose_words(to, from, next)  with DEPTH 2: see attention.h */
#ifndef KERNELS_DSA_X86_TILE_H
#define KERNELS_DSA_X86_TILE_H

#define EACH_ROW(row) _Pragma("GCC unroll 8") for (size_t row = 0; (row) < TILE_ROWS; (row)++)

enum {
    PANEL = 2 * LANES, /* heads; also the values that are decoded at a time */
};

/* Enough sums to hide the latency of two FMA units. */
struct tile {
    vector low[TILE_ROWS], high[TILE_ROWS];
};

/* Of an aligned address. It can be assigned to. */
#define VECTOR_AT(floats) (*(vector *)(floats))

TUNED_INLINE void tile_clear(struct tile *sums)
{
    EACH_ROW(row)
    sums->low[row] = sums->high[row] = splat(0);
}

/* sums[row][head] += a[row * a_row + step * a_step] . panel[step][head], over all steps. */
TUNED_INLINE void tile_multiply(struct tile *sums, const float *a, size_t a_row, size_t a_step,
                                const float *panel, size_t steps)
{
#pragma GCC unroll 4
    for (; steps; steps--, a += a_step, panel += PANEL) {
        vector low = VECTOR_AT(panel), high = VECTOR_AT(panel + LANES);
        EACH_ROW(row)
        {
            vector word = splat(a[row * a_row]);
            sums->low[row] = dot(sums->low[row], word, low);
            sums->high[row] = dot(sums->high[row], word, high);
        }
    }
}

/* Puts eight heads' words, which lie `stride` apart, side by side in a panel. */
TUNED_INLINE void panel_take_heads(float *panel, const float *heads, size_t stride, size_t words)
{
    for (size_t word = 0; word < words; word += 8) {
        __m256 block[8];
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++)
            block[i] = _mm256_load_ps(heads + i * stride + word);
        transpose_8(block);
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++)
            _mm256_store_ps(panel + (word + i) * PANEL, block[i]);
    }
}

#endif
