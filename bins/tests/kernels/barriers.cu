// Splits a warp, sends it through each kind of barrier many times, and prints how often a thread got ahead.
#include <cooperative_groups.h>
#include <cstdio>

enum Kind { block, counted, reducing, guarded, two_places, cluster };
constexpr int rounds = 200;

// The threads that call it do not rejoin the rest of their warp.
__device__ __noinline__ void stray(unsigned *flag) { atomicExch(flag, 1); }

template <Kind kind> __device__ void meet(unsigned thread) {
    if (kind == block) cooperative_groups::this_thread_block().sync();
    if (kind == counted) __barrier_sync_count(1, 64);
    if (kind == reducing) asm volatile("{ .reg .pred p; setp.eq.u32 p, 1, 1; barrier.red.or.pred p, 0, p; }" ::: "memory");
    if (kind == guarded) {
        asm volatile("{ .reg .pred p; setp.lt.u32 p, %0, 3; @p barrier.sync 0; @!p barrier.sync 0; }" ::"r"(thread) : "memory");
    }
    if (kind == two_places) {
        if (thread % 2) __barrier_sync(0);
        else __barrier_sync(0);
    }
#if __CUDA_ARCH__ >= 900
    if (kind == cluster) asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
#else
    if (kind == cluster) __barrier_sync(0);
#endif
}

// Only the first `staying` threads take part.
template <Kind kind> __global__ void race(unsigned staying, unsigned *ahead) {
    __shared__ int reached[2][64];
    __shared__ unsigned flag;
    unsigned thread = threadIdx.x, late = 0;
    reached[0][thread] = reached[1][thread] = 0;
    __syncthreads();
    if (thread >= staying) return;
    if (thread < 3) stray(&flag);
    for (int round = 1; round <= rounds; ++round) {
        reached[round % 2][thread] = round;
        meet<kind>(thread);
        late += reached[round % 2][(thread + 16) % staying] != round;
    }
    atomicAdd(ahead, late);
}

int main() {
    unsigned *ahead;
    if (cudaMallocHost(&ahead, sizeof *ahead)) return 1;
    for (auto kernel : {race<block>, race<counted>, race<reducing>, race<guarded>, race<two_places>, race<cluster>}) {
        *ahead = 0;
        // Whole warps, a warp with threads that have returned, and a warp that is not full.
        kernel<<<1, 64>>>(64, ahead);
        kernel<<<1, 64>>>(50, ahead);
        kernel<<<1, 50>>>(50, ahead);
        if (cudaDeviceSynchronize()) return 1;
        printf("%u\n", *ahead);
        fflush(stdout);
    }
}
