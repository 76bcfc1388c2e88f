// Boolean programs, on 64 cases a word.
//
// cases: [tile][leaves..., targets..., care masks...][PER_TILE]. Programs run along grid x and tiles
// along y, so the blocks in flight share one tile in L1.
// results: for OUTPUTS [program][tile][PER_TILE]. Else a word per program, zero at the first launch:
// its ERRORS, or its MATCHES where the target is 0 (the low half) and where it is 1.
extern "C" __global__ void evaluate(const Program* __restrict__ programs,
                                    const uint2* __restrict__ entries,
                                    const Part* __restrict__ cases, word* results,
                                    unsigned program_count, unsigned leaves, unsigned outputs,
                                    unsigned tiles, unsigned first_tile) {
    const unsigned lane = threadIdx.x % LANES, row = warp_number();
    if (row >= program_count) return;
    const Program program = programs[row];
    if (program.length == 0) return;

    const size_t tile = first_tile + blockIdx.y;
    const Part* columns = cases + tile * (leaves + 2 * outputs) * PARTS * LANES + lane;
    Value answer = run(program, entries, columns);

#ifndef OUTPUTS
    Value target, care;
    load(target, columns, leaves + program.target);
    load(care, columns, leaves + outputs + program.target);
    unsigned counts = 0;  // a tile's fit 16 bits each
#ifdef ERRORS
    FOR_LANE counts += __popcll((answer[i] ^ target[i]) & care[i]);
#else
    FOR_LANE {
        const word matched = answer[i] & care[i];
        counts += __popcll(matched & ~target[i]) | __popcll(matched & target[i]) << 16;
    }
#endif
    counts = warp_total(counts);
    if (lane == 0) atomicAdd(results + row, (word)(counts >> 16) << 32 | (counts & 0xffff));
#else
    Part* kept = (Part*)(results + ((size_t)row * tiles + tile) * PER_TILE) + lane;
    _Pragma("unroll") for (int i = 0; i < PARTS; i++) kept[i * LANES] = answer.part[i];
#endif
}
