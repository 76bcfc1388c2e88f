// Boolean programs, on 64 cases a word.
//
// cases: [tile][leaves..., targets..., care masks...][A_TILE]. Programs run along grid x and tiles
// along y, so the blocks in flight share one tile in L1.
// results: for ERRORS a count per program, zero at the first launch; else [program][tile][A_TILE].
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

#ifdef ERRORS
    Value target, care;
    load(target, columns, leaves + program.target);
    load(care, columns, leaves + outputs + program.target);
    unsigned wrong = 0;
    FOR_LANE wrong += __popcll((answer[i] ^ target[i]) & care[i]);
    wrong = warp_total(wrong);
    if (lane == 0) atomicAdd(results + row, (word)wrong);
#else
    Part* kept = (Part*)(results + ((size_t)row * tiles + tile) * A_TILE) + lane;
    _Pragma("unroll") for (int i = 0; i < PARTS; i++) kept[i * LANES] = answer.part[i];
#endif
}
