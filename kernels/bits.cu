// Boolean programs, on 64 cases a word.
//
// leaves: [tile][leaf][PER_TILE]. answers: [tile][targets..., care masks...][PER_TILE]. Both start
// at the first tile of the cases in use, and the care masks are clear outside those cases.
// Programs run along grid x and tiles along y, so the blocks in flight share one tile in L1.
// results: for OUTPUTS [program][words], leaving out the first `skipped` words. Else a word per
// program, zero at the first launch: its ERRORS, or its MATCHES where the target is 0 (the low half)
// and where it is 1.
extern "C" __global__ void evaluate(const Program* __restrict__ programs,
                                    const uint2* __restrict__ entries,
                                    const Part* __restrict__ leaves,
                                    const Part* __restrict__ answers, word* results,
                                    unsigned program_count, unsigned leaf_count, unsigned outputs,
                                    unsigned skipped, unsigned words, unsigned first_tile) {
    const unsigned lane = threadIdx.x % LANES, row = warp_number();
    if (row >= program_count) return;
    const Program program = programs[row];
    if (program.length == 0) return;

    const size_t tile = first_tile + blockIdx.y;
    Value answer = run(program, entries, tile_of(leaves, leaf_count, tile));

#if defined(ERRORS) || defined(MATCHES)
    Value target, care;
    load(target, tile_of(answers, 2 * outputs, tile), program.target);
    load(care, tile_of(answers, 2 * outputs, tile), outputs + program.target);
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
    FOR_LANE {
        const size_t in_tile = (i / PER_PART * LANES + lane) * PER_PART + i % PER_PART;
        const size_t at = tile * PER_TILE + in_tile - skipped;  // a skipped word wraps around
        if (at < words) results[(size_t)row * words + at] = answer[i];
    }
#endif
}
