// Programs on numbers. Whatever T is, sums are in float64 and in an order that the rows alone fix.
// The preamble defines the loss by LOSS_VALUE, LOSS_WEIGHT and LOSS_RESIDUAL.
//
// leaves: [tile][leaf][PER_TILE], laid out so that a lane's value i is of the tile's row
// i * LANES + lane. answers: [weights, targets...][tiles * PER_TILE], in the rows' own order.

__device__ __forceinline__ size_t row_of(size_t tile, int i) {
    return tile * PER_TILE + i * LANES + threadIdx.x % LANES;
}

__device__ __forceinline__ double where(bool condition, double yes, double no) {
    return condition ? yes : no;
}

#ifndef NORMAL_EQUATIONS

// Programs run along grid x, and chunks of tiles along y.
// results: for LOSSES [chunk][program] as doubles; else [program][size] as T.
extern "C" __global__ void evaluate(const Program* __restrict__ programs,
                                    const uint2* __restrict__ entries,
                                    const Part* __restrict__ leaves,
                                    const double* __restrict__ answers, void* results,
                                    unsigned program_count, unsigned leaf_count, unsigned tiles,
                                    unsigned size, unsigned tiles_per_chunk, unsigned first_chunk) {
    const unsigned row = warp_number(), chunk = first_chunk + blockIdx.y;
    if (row >= program_count) return;
    const Program program = programs[row];

    [[maybe_unused]] double loss = 0;
    for (size_t tile = chunk * tiles_per_chunk; tile < (chunk + 1) * tiles_per_chunk; tile++) {
        if (tile >= tiles || program.length == 0 || !isfinite(loss)) break;
        Value output = run(program, entries, tile_of(leaves, leaf_count, tile));
        FOR_LANE {
            const size_t at = row_of(tile, i);
#ifdef LOSSES
            const double f = output.number(i);
            const double y = answers[(size_t)(1 + program.target) * tiles * PER_TILE + at];
            loss += answers[at] * (LOSS_VALUE);
#else
            if (at < size) ((T*)results)[(size_t)row * size + at] = output[i];
#endif
        }
    }
#ifdef LOSSES
    loss = warp_total(loss);
    if (threadIdx.x % LANES == 0) ((double*)results)[(size_t)chunk * program_count + row] = loss;
#endif
}

#else

struct Sum {
    word block;  // where its normal equations start
    unsigned first_term, terms;
    double intercept;
};

struct Term {
    double weight;
    word free;
};

__device__ __forceinline__ int column_count(const Sum sum, const Term* __restrict__ terms) {
    int count = 2;
    for (unsigned term = 0; term < sum.terms; term++) count += 1 + terms[sum.first_term + term].free;
    return count;
}

// Sums run along grid x, and chunks of tiles along y. parts: [chunk][part_size], the normal equations
// of each chunk as gpu_gp/programs/packed.py describes them, from place `first_block` on.
extern "C" __global__ void evaluate(const Program* __restrict__ programs,
                                    const uint2* __restrict__ entries,
                                    const Part* __restrict__ leaves,
                                    const double* __restrict__ answers, double* parts,
                                    const Sum* __restrict__ sums, const Term* __restrict__ terms,
                                    double tiny, word first_block, unsigned part_size,
                                    unsigned sum_count, unsigned leaf_count, unsigned tiles,
                                    unsigned tiles_per_chunk) {
    if (warp_number() >= sum_count) return;
    const Sum sum = sums[warp_number()];
    const bool is_writer = threadIdx.x % LANES == 0;
    double* block = parts + (size_t)blockIdx.y * part_size + (sum.block - first_block);
    const int count = column_count(sum, terms);
    const size_t first_tile = (size_t)blockIdx.y * tiles_per_chunk;

    Value columns[MOST_COLUMNS];
    double shifts[MOST_COLUMNS];
    FOR_LANE columns[0][i] = 1;
    shifts[0] = 0;
    for (size_t tile = first_tile; tile < first_tile + tiles_per_chunk && tile < tiles; tile++) {
        auto add = [&](int place, double part) {
            part = warp_total(part);
            if (is_writer) block[place] = tile > first_tile ? block[place] + part : part;
        };

        double model[PER_LANE];
        FOR_LANE model[i] = sum.intercept;
        int column = 1;
        for (unsigned row = sum.first_term; row < sum.first_term + sum.terms; row++) {
            const Program program = programs[row];
            const double* constants = (const double*)entries + program.first_entry + program.length + 1;
            for (int base = column, perturbed = -1; perturbed < (int)terms[row].free; perturbed++, column++) {
                Perturbation perturbation = {};
                if (perturbed >= 0) {
                    const double size = fabs(constants[perturbed]);
                    perturbation = {(unsigned)(FIRST_CONSTANT + perturbed), DIFFERENCE_STEP * (size > LEAST_PERTURBED ? size : 1)};
                }
                Value output = run(program, entries, tile_of(leaves, leaf_count, tile), perturbation);
                if (perturbed < 0) FOR_LANE model[i] += terms[row].weight * output[i];
                else FOR_LANE output[i] -= columns[base][i];
                columns[column] = output;
                if (tile == first_tile) {
                    shifts[column] = __shfl_sync(~0u, (double)output[0], LANES - 1);
                    if (is_writer) block[column * (count + 1) + count] = shifts[column];
                }
            }
        }

        double weight[PER_LANE], residual[PER_LANE], loss = 0;
        FOR_LANE {
            const size_t at = row_of(tile, i);
            const double f = model[i], y = answers[(size_t)tiles * PER_TILE + at];
            loss += answers[at] * (LOSS_VALUE);
            weight[i] = answers[at] * (LOSS_WEIGHT);
            residual[i] = LOSS_RESIDUAL;
        }
        add(count, loss);

        auto entry = [&](int column, int i) {
            return column == count - 1 ? residual[i] : columns[column][i] - shifts[column];
        };
        for (int one = 0; one < count; one++) {
            double weighted[PER_LANE];
            FOR_LANE weighted[i] = weight[i] * entry(one, i);
            for (int other = 0; other <= one; other++) {
                double product = 0;
                FOR_LANE product += weighted[i] * entry(other, i);
                add(one * (count + 1) + other, product);
            }
        }
    }
}

// A warp adds up one sum's chunks, each moved from its own shifts to those of the first.
extern "C" __global__ void merge_chunks(const double* __restrict__ parts, double* results,
                                        const Sum* __restrict__ sums, const Term* __restrict__ terms,
                                        word first_block, unsigned part_size, unsigned sum_count,
                                        unsigned chunks) {
    if (warp_number() >= sum_count) return;
    const Sum sum = sums[warp_number()];
    const int count = column_count(sum, terms), width = count + 1;
    const double* first = parts + (sum.block - first_block);
    auto shift = [&](const double* block, int column) {
        return column > 0 && column < count - 1 ? block[column * width + count] : 0.0;
    };
    for (int place = threadIdx.x % LANES; place < count * width; place += LANES) {
        const int one = place / width, other = place % width;
        double total = other == count ? shift(first, one) : 0;
        for (unsigned chunk = 0; chunk < chunks && (other <= one || place == count); chunk++) {
            const double* block = first + (size_t)chunk * part_size;
            total += block[place];
            if (place == count) continue;  // the loss
            const double a = shift(block, one) - shift(first, one);
            const double b = shift(block, other) - shift(first, other);
            total += a * block[other * width] + b * block[one * width] + a * b * block[0];
        }
        results[sum.block + place] = total;
    }
}

#endif
