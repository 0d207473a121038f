/* Sixteen bytes compared at once, with the answers as the bits of a word. */
#ifndef FAKRUN_LANES_H
#define FAKRUN_LANES_H /* Layer: sdk/base */

#include <endian.h>
#include <stdint.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

typedef signed char fak_lanes __attribute__((vector_size(16)));

static inline fak_lanes fak_lanes_at(const char *at)
{
    fak_lanes lanes;
    memcpy(&lanes, at, sizeof lanes);
    return lanes;
}

/* Bit i tells whether a comparison held in lane i. */
static inline uint64_t fak_lane_bits(fak_lanes marks)
{
#ifdef __SSE2__
    return (uint32_t)_mm_movemask_epi8((__m128i)marks);
#else
    const uint64_t tops = 0x8080808080808080, gather = 0x0002040810204081;
    uint64_t halves[2];
    memcpy(halves, &marks, sizeof halves);
    return (le64toh(halves[0]) & tops) * gather >> 56 |
           (le64toh(halves[1]) & tops) * gather >> 56 << 8;
#endif
}

#endif
