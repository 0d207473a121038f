// Every instruction that the kernels need beyond C++, each behind a small function. The tests put
// their own in place of these, and run the same kernels on the host.
#ifndef KERNELS_DSA_CUDA_DEVICE_CUH
#define KERNELS_DSA_CUDA_DEVICE_CUH

#include <math.h>

#include "kernels/dsa/cuda/launch.h"

#define KERNEL(name, threads)                                                                      \
    extern "C" __global__ void __launch_bounds__(threads)                                          \
        name(const __grid_constant__ fak_dsa_launch launch)
#define DEVICE static __device__ __forceinline__
#define PRAGMA(text) _Pragma(#text)
#define UNROLL PRAGMA(unroll)
#define UNROLL_BY(count) PRAGMA(unroll count)

DEVICE int thread_index()
{
    return (int)threadIdx.x;
}
DEVICE size_t block_index()
{
    return blockIdx.x;
}
DEVICE size_t block_count()
{
    return gridDim.x;
}

DEVICE void *shared_memory()
{
    extern __shared__ uint4 memory[];
    return memory;
}

DEVICE void block_barrier()
{
    __syncthreads();
}
DEVICE void shared_increment(uint32_t *counter)
{
    atomicAdd(counter, 1U);
}
DEVICE uint32_t warp_read(uint32_t value, int lane)
{
    return __shfl_sync(~0U, value, lane);
}
DEVICE uint32_t warp_vote(bool yes)
{
    return __ballot_sync(~0U, yes);
}
DEVICE int bits_set(uint32_t bits)
{
    return __popc(bits);
}

// Two e4m3 become two half floats, exactly. In all pairs, the first is in the low bits.
DEVICE uint32_t e4m3_pair_to_f16(uint16_t pair)
{
    uint32_t halves;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pair));
    return halves;
}

DEVICE float f16_to_float(uint16_t half)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
}

DEVICE uint32_t bf16_pair(float first, float second)
{
    uint32_t pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
}

// c (16 x 8) += a (16 x 16) b (16 x 8). With g = lane / 4 and t = lane % 4, a lane holds these
// pairs:
//   a[0] (g, 2t)   a[1] (g + 8, 2t)   a[2] (g, 2t + 8)   a[3] (g + 8, 2t + 8)   along a row
//   b0 (2t, g)     b1 (2t + 8, g)                                               down a column
//   c[0], c[1] (g, 2t)   c[2], c[3] (g + 8, 2t)                                 along a row
#define MMA(type)                                                                                  \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                            \
                 ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"            \
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                                  \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

DEVICE void mma_f16(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1)
{
    MMA("f16");
}
DEVICE void mma_bf16(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1)
{
    MMA("bf16");
}

// Four 8 x 8 matrices from shared memory; lane 8i + r points to row r of matrix i. A lane gets the
// pair at (g, 2t) of each, or of its transpose.
#define LOAD_MATRICES(how)                                                                         \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];"         \
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])                              \
                 : "r"((uint32_t)__cvta_generic_to_shared(row))                                    \
                 : "memory")

DEVICE void load_matrices(uint32_t (&to)[4], const uint16_t *row)
{
    LOAD_MATRICES("");
}
DEVICE void load_transposed(uint32_t (&to)[4], const uint16_t *row)
{
    LOAD_MATRICES(".trans");
}

// Starts to bring 16 bytes into shared memory, or zeros unless `wanted`.
DEVICE void copy_async(void *to, const void *from, bool wanted)
{
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(
                     (uint32_t)__cvta_generic_to_shared(to)),
                 "l"(__cvta_generic_to_global(from)), "r"(wanted ? 16 : 0)
                 : "memory");
}

// Waits for this thread's own copies.
DEVICE void await_copies()
{
    asm volatile("cp.async.wait_all;" ::: "memory");
}

#endif
