// Lets g++ run the kernel's own source. Lanes run from the highest down, so a shuffle finds
// the value that its source lane has already left. That holds only for kernels without barriers.
#include <math.h>
#include <string.h>

#include <algorithm>
#include <vector>

#define __device__
#define __global__
#define __forceinline__ inline
#define __popcll __builtin_popcountll
#define __ffsll __builtin_ffsll

struct uint2 { unsigned x, y; };
struct uint4 { unsigned x, y, z, w; };
static uint2 threadIdx, blockIdx, blockDim;
static unsigned long shuffles_so_far, loads_so_far;

// What the last launch did.
unsigned long most_steps;  // the loads and shuffles of its longest thread
bool has_bad_cast;

extern "C" __attribute__((visibility("hidden"))) void __ubsan_handle_float_cast_overflow(void*, void*) {
    has_bad_cast = true;
}

template <class T> T __ldg(const T* address) { return loads_so_far++, *address; }
template <class T> void atomicAdd(T* address, T amount) { *address += amount; }

template <class T> T __shfl_sync(unsigned, T value, unsigned source) {
    static std::vector<T> offered;
    const unsigned first = 32 * shuffles_so_far++;
    if (offered.size() < first + 32) offered.resize(2 * (first + 32));
    offered[first + threadIdx.x % 32] = value;
    return offered[first + source];
}

template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned offset) {
    const unsigned lane = threadIdx.x % 32;
    return __shfl_sync(mask, value, lane + offset < 32 ? lane + offset : lane);
}

#include "kernel.cu"

// As in CUDA's own launch, `arguments` points at each argument's bytes.
template <class... Parameters>
void call(void (*kernel)(Parameters...), void** arguments) {
    struct Invoke {
        Invoke(void (*function)(Parameters...), Parameters... values) { function(values...); }
    };
    Invoke{kernel, *static_cast<Parameters*>(*arguments++)...};  // braces fix the order
}

template <class Kernel>
void launch(Kernel kernel, unsigned grid_x, unsigned grid_y, unsigned threads, void** arguments) {
    blockDim.x = threads, most_steps = 0, has_bad_cast = false;
    for (blockIdx.y = 0; blockIdx.y < grid_y; blockIdx.y++)
        for (blockIdx.x = 0; blockIdx.x < grid_x; blockIdx.x++)
            for (threadIdx.x = threads; threadIdx.x-- > 0;) {
                shuffles_so_far = loads_so_far = 0;
                call(kernel, arguments);
                most_steps = std::max(most_steps, shuffles_so_far + loads_so_far);
            }
}

#define EXPORT(kernel)                                                                        \
    extern "C" void launch_##kernel(unsigned x, unsigned y, unsigned threads, void** arguments) { \
        launch(kernel, x, y, threads, arguments);                                             \
    }

EXPORT(evaluate)
#ifdef NORMAL_EQUATIONS
EXPORT(merge_chunks)
#endif
#ifdef VOTES
EXPORT(score_rows) EXPORT(sum_pairs)
#endif
