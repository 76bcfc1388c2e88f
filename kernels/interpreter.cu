// The interpreter. One warp runs one packed program over one tile of cases. Every lane executes the
// same entry, so nothing diverges. The running value stays in registers; only waiting siblings go
// to the slots.
//
// gpu_gp/backends/kernel.py puts a preamble in front, which defines the layout constants, the
// operations (UNARY, BINARY and TERNARY, each a list of X(opcode, formula)) and KEEP_OUTPUTS.

typedef unsigned long long word;

constexpr int PAIRS = TILE_WORDS / LANES / 2;  // 16-byte loads per lane and operand

struct Value {
    ulonglong2 pair[PAIRS];
};

struct alignas(8) Program {
    unsigned long long first_entry;
    unsigned length, target;
};

#define FOR_PAIRS _Pragma("unroll") for (int i = 0; i < PAIRS; i++)

#define APPLY(formula)                                                        \
    FOR_PAIRS {                                                               \
        auto f = [](word a, word b, word c) { return formula; };              \
        running.pair[i].x = f(a.pair[i].x, b.pair[i].x, running.pair[i].x);   \
        running.pair[i].y = f(a.pair[i].y, b.pair[i].y, running.pair[i].y);   \
    }

#define APPLY_IF_CHOSEN(code, formula) \
    if (opcode == code) { APPLY(formula) } else

__device__ __forceinline__ void fetch(Value& to, unsigned operand, const Value& running,
                                      const Value* slots, const ulonglong2* columns) {
    if (operand >= FIRST_LEAF) {
        // In 64 bits, so that the constants fold into the loads and one multiply finds the column.
        const ulonglong2* column = columns + ((long long)operand - FIRST_LEAF) * (PAIRS * LANES);
        FOR_PAIRS to.pair[i] = __ldg(column + i * LANES);
    } else if (operand == RUNNING) {
        to = running;
    } else {
        to = slots[operand];
    }
}

// cases: [tile][leaves..., targets..., care masks...][TILE_WORDS]. Programs run along grid x and
// tiles along y, so the blocks in flight share one tile in L1.
// results: an error count per program, zero at the first launch; or [program][tile][TILE_WORDS].
extern "C" __global__ void evaluate(const Program* __restrict__ programs,
                                    const uint2* __restrict__ entries,
                                    const ulonglong2* __restrict__ cases, word* results,
                                    unsigned program_count, unsigned leaves, unsigned outputs,
                                    unsigned first_tile, unsigned tiles) {
    const unsigned lane = threadIdx.x % LANES;
    const unsigned row = blockIdx.x * (blockDim.x / LANES) + threadIdx.x / LANES;
    if (row >= program_count) return;
    const Program program = programs[row];
    if (program.length == 0) return;

    const size_t tile = first_tile + blockIdx.y;
    const ulonglong2* columns = cases + tile * (leaves + 2 * outputs) * PAIRS * LANES + lane;
    const uint2* code = entries + program.first_entry;
    Value slots[SLOTS], running = {}, a = {}, b = {};

    uint2 next = code[0];
    for (unsigned at = 1; at <= program.length; at++) {
        const uint2 entry = next;
        next = code[at];  // the host leaves one spare entry for this prefetch
        const unsigned opcode = entry.x & 0xff, destination = entry.x >> 8 & 0xff;
        fetch(a, entry.x >> 16, running, slots, columns);
        if (opcode < FIRST_BINARY) {
            UNARY(APPLY_IF_CHOSEN) __builtin_unreachable();
        } else {
            fetch(b, entry.y & 0xffff, running, slots, columns);
            if (opcode < FIRST_TERNARY) {
                BINARY(APPLY_IF_CHOSEN) __builtin_unreachable();
            } else {
                fetch(running, entry.y >> 16, running, slots, columns);
                TERNARY(APPLY_IF_CHOSEN) __builtin_unreachable();
            }
        }
        if (destination != RUNNING) slots[destination] = running;
    }

#if KEEP_OUTPUTS
    ulonglong2* kept = (ulonglong2*)(results + ((size_t)row * tiles + tile) * TILE_WORDS) + lane;
    FOR_PAIRS kept[i * LANES] = running.pair[i];
#else
    fetch(a, FIRST_LEAF + leaves + program.target, running, slots, columns);
    fetch(b, FIRST_LEAF + leaves + outputs + program.target, running, slots, columns);
    APPLY((c ^ a) & b)
    unsigned wrong = 0;
    FOR_PAIRS wrong += __popcll(running.pair[i].x) + __popcll(running.pair[i].y);
    for (int offset = LANES / 2; offset; offset /= 2) wrong += __shfl_down_sync(~0u, wrong, offset);
    if (lane == 0) atomicAdd(results + row, (word)wrong);
#endif
}
