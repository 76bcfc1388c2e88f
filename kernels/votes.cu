// The log loss of a vote, and its derivatives. `evaluate` has left the terms' outputs in `bits`,
// which is [term][words]. gpu_gp/backends/base.py describes the results.

struct Slopes {
    float curvature, pull;
};

// A warp takes one word of rows. slopes: [row]. losses: [word].
extern "C" __global__ void score_rows(const word* __restrict__ bits,
                                      const double* __restrict__ weights,
                                      const float* __restrict__ rows, Slopes* slopes, double* losses,
                                      unsigned voters, unsigned words) {
    const size_t at = warp_number();
    if (at >= words) return;
    double loss = 0;
    for (unsigned bit = threadIdx.x % LANES; bit < 64; bit += LANES) {
        float score = 0;
        for (size_t term = 0; term < voters; term++)
            if (bits[term * words + at] >> bit & 1) score += (float)weights[term];
        const float row = rows[64 * at + bit], weight = fabsf(row);
        const float margin = row < 0 ? -score : score, odds = expf(-fabsf(margin));
        const float miss = (margin < 0 ? 1 : odds) / (1 + odds);
        slopes[64 * at + bit] = {weight * odds / ((1 + odds) * (1 + odds)), row * miss};
        loss += weight * (log1pf(odds) + fmaxf(-margin, 0));
    }
    loss = warp_total(loss);
    if (threadIdx.x % LANES == 0) losses[at] = loss;
}

// Pairs of terms run along grid x, and chunks of words along y. A warp adds up the slopes of the rows
// that both terms match. results: [chunk][all_pairs][curvature, pull].
extern "C" __global__ void sum_pairs(const word* __restrict__ bits, const uint2* __restrict__ pairs,
                                     const Slopes* __restrict__ slopes, double* results,
                                     unsigned pair_count, unsigned all_pairs, unsigned words,
                                     unsigned words_per_chunk) {
    if (warp_number() >= pair_count) return;
    const uint2 pair = pairs[warp_number()];
    const size_t first = (size_t)blockIdx.y * words_per_chunk;
    double curvature = 0, pull = 0;
    for (size_t at = first + threadIdx.x % LANES; at < first + words_per_chunk && at < words; at += LANES) {
        Slopes sum = {};
        for (word both = bits[(size_t)pair.x * words + at] & bits[(size_t)pair.y * words + at]; both; both &= both - 1) {
            const Slopes row = slopes[64 * at + __ffsll(both) - 1];
            sum.curvature += row.curvature, sum.pull += row.pull;
        }
        curvature += sum.curvature, pull += sum.pull;
    }
    curvature = warp_total(curvature), pull = warp_total(pull);
    double* result = results + 2 * ((size_t)blockIdx.y * all_pairs + warp_number());
    if (threadIdx.x % LANES == 0) result[0] = curvature, result[1] = pull;
}
