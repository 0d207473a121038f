/* Operands that are floats, one to a word. See tile.h. */
#ifndef KERNELS_DSA_X86_FLOATS_H
#define KERNELS_DSA_X86_FLOATS_H

#define DEPTH 1

TUNED_INLINE vector dot(vector sums, vector a, vector b)
{
    return multiply_add(a, b, sums);
}

TUNED_INLINE void store_words(float *words, const vector values[2])
{
    *(vector *)words = values[0];
    *(vector *)(words + LANES) = values[1];
}

TUNED_INLINE void copy_bf16(float *words, const uint16_t *values)
{
    store_words(words, (vector[]){decode_bf16(values), decode_bf16(values + LANES)});
}

TUNED_INLINE vector word_across(const vector rows[1])
{
    return rows[0];
}

#endif
