// All kernels, as one module.
#ifdef __CUDACC__
#include "kernels/dsa/cuda/device.cuh"
#endif

DEVICE int lane_index()
{
    return thread_index() % DSA_WARP;
}
DEVICE int warp_index()
{
    return thread_index() / DSA_WARP;
}
DEVICE float warp_swap(float value, int lane_bits)
{
    return dsa_float_of(warp_read(dsa_bits_of(value), lane_index() ^ lane_bits));
}

// Over the four lanes that hold one row of an mma's result.
DEVICE float quad_sum(float value)
{
    value += warp_swap(value, 1);
    return value + warp_swap(value, 2);
}

DEVICE float quad_max(float value)
{
    value = fmaxf(value, warp_swap(value, 1));
    return fmaxf(value, warp_swap(value, 2));
}

#include "kernels/dsa/cuda/attention.cuh"
#include "kernels/dsa/cuda/ceilings.cuh"
#include "kernels/dsa/cuda/indexer.cuh"
#include "kernels/dsa/cuda/plain.cuh"
#include "kernels/dsa/cuda/topk.cuh"
