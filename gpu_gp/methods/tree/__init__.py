"""Tree GP: the textbook search, and for the `auto` preset on bits a race.

The race sees only cases, never the problem's definition. It adapts from error counts alone.

1. Probe. Every new tree runs on 2048 random cases, or on the whole of a table that has under twice
   as many. Of trees with the same answers, only the smallest continues.
2. Race. Up to three ever larger samples cut the trees to a sixteenth, ranked by errors plus a
   penalty for each node. A table that is probed whole needs no samples, and keeps a fifth.
3. Breed. Lexicase selection on the probe's cases picks parents among these finalists, and semantic
   mutation improves the winner.

The schedule follows from the gain per node: how much better the best tree is than a constant,
divided by its size. The last sample is large enough to keep its error near three nodes' gain. A
node's penalty is at most a quarter of that gain, so on a plateau, as in parity, nodes are free.
While the search stagnates, the penalty falls and the population grows, and in the end it restarts.
"""
