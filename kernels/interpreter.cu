// The interpreter. One warp runs one packed program over one tile of cases. Every lane executes the
// same entry, so nothing diverges. The running value stays in registers; only waiting siblings go
// to the slots.
//
// gpu_gp/backends/kernel.py puts a preamble in front, which defines the layout constants, the type
// T of a value and the operations (UNARY, BINARY and TERNARY, each a list of X(opcode, formula)).
// It puts the other files behind, which reduce the outputs.

typedef unsigned long long word;

constexpr int PARTS = TILE_BYTES / LANES / 16;  // 16-byte loads per lane and operand
constexpr int PER_PART = 16 / sizeof(T), PER_LANE = PARTS * PER_PART;
#define PER_TILE (PER_LANE * LANES)

struct alignas(16) Part {
    T at[PER_PART];
};

struct Value {
    Part part[PARTS];
#if IS_INTEGER
    bool failed;  // some division so far was by zero; only `run`'s result sets it
    __device__ __forceinline__ double number(int i) {
        return failed ? 1e300 : (double)(long long)(*this)[i];  // whose square is infinite
    }
#else
    __device__ __forceinline__ double number(int i) { return (*this)[i]; }
#endif
    __device__ __forceinline__ T& operator[](int i) { return part[i / PER_PART].at[i % PER_PART]; }
};

struct alignas(8) Program {
    word first_entry;  // its constants follow its entries, after one spare for the prefetch
    unsigned length, target;
};

// One constant, moved a little to find a slope.
struct Perturbation {
    unsigned operand;
    double by;
};

#define FOR_LANE _Pragma("unroll") for (int i = 0; i < PER_LANE; i++)

namespace formulas {
#if IS_INTEGER
__device__ __forceinline__ T magnitude(T a) { return (long long)a < 0 ? 0 - a : a; }
__device__ __forceinline__ T quotient(T a, T b) {
    return b + 1 <= 1 ? 0 - a : (long long)a / (long long)b;  // by -1, or by 0, which is flagged
}
#elif IS_NUMERIC
__device__ __forceinline__ T where(bool condition, T yes, T no) { return condition ? yes : no; }
__device__ __forceinline__ T pow(T base, T exponent) { return ::pow(base, exponent); }
#endif
#define DEFINE(code, formula) \
    __device__ __forceinline__ T formula_##code(T a, T b, T c) { return formula; }
UNARY(DEFINE) BINARY(DEFINE) TERNARY(DEFINE)
}

#define APPLY_IF_CHOSEN(code, formula)                                         \
    if (opcode == code) {                                                      \
        FOR_LANE running[i] = formulas::formula_##code(a[i], b[i], running[i]); \
        continue;                                                              \
    }

// This lane's first part of a tile, which is [column][PARTS][LANES].
__device__ __forceinline__ const Part* tile_of(const Part* tiles, unsigned columns, size_t tile) {
    return tiles + tile * columns * PARTS * LANES + threadIdx.x % LANES;
}

__device__ __forceinline__ void load(Value& to, const Part* __restrict__ columns, long long column) {
    _Pragma("unroll") for (int i = 0; i < PARTS; i++) {
        const uint4 bits = __ldg((const uint4*)columns + (column * PARTS + i) * LANES);
        memcpy(&to.part[i], &bits, sizeof bits);
    }
}

__device__ __forceinline__ Value run(const Program program, const uint2* __restrict__ entries,
                                     const Part* __restrict__ columns, const Perturbation perturbation = {}) {
    const uint2* code = entries + program.first_entry;
    const double* constants = (const double*)code + program.length + 1;
    Value slots[SLOTS], running = {}, a = {}, b = {};

    auto fetch = [&, waiting = &slots[0]](Value& to, unsigned operand) {
        if (IS_NUMERIC && operand >= FIRST_CONSTANT) {
            double constant = __ldg(constants + (operand - FIRST_CONSTANT));
            if (operand == perturbation.operand) constant += perturbation.by;
#if IS_INTEGER
            FOR_LANE to[i] = (T)(long long)constant;  // a direct cast would clamp a negative one to 0
#else
            FOR_LANE to[i] = constant;
#endif
        } else if (operand >= FIRST_LEAF) {
            // In 64 bits, so that the offset folds into the loads and one multiply finds the column.
            load(to, columns, (long long)operand - FIRST_LEAF);
        } else if (operand == RUNNING) {
            to = running;
        } else {
            to = waiting[operand];
        }
    };

    [[maybe_unused]] bool failed = false;
    uint2 next = code[0];
    unsigned destination = RUNNING;
    for (unsigned at = 1; at <= program.length; at++) {
        if (destination != RUNNING) slots[destination] = running;
        const uint2 entry = next;
        next = code[at];
        const unsigned opcode = entry.x & 0xff;
        destination = entry.x >> 8 & 0xff;
        fetch(a, entry.x >> 16);
        if (opcode < FIRST_BINARY) {
            UNARY(APPLY_IF_CHOSEN) __builtin_unreachable();
        }
        fetch(b, entry.y & 0xffff);
#if IS_INTEGER
        if (opcode == DIV) FOR_LANE failed |= b[i] == 0;
#endif
        if (opcode < FIRST_TERNARY) {
            BINARY(APPLY_IF_CHOSEN) __builtin_unreachable();
        }
        fetch(running, entry.y >> 16);
        TERNARY(APPLY_IF_CHOSEN) __builtin_unreachable();
    }
#if IS_INTEGER
    running.failed = failed;
#endif
    return running;
}

// The total reaches lane 0.
template <class Number>
__device__ __forceinline__ Number warp_total(Number value) {
    for (int offset = LANES / 2; offset; offset /= 2) value += __shfl_down_sync(~0u, value, offset);
    return value;
}

__device__ __forceinline__ unsigned warp_number() {
    return blockIdx.x * (blockDim.x / LANES) + threadIdx.x / LANES;
}
