"""The search for a formula: an intercept plus up to 31 weighted terms, each a tree.

1. Breed. A child is its parent with one new term: a product of inputs, a borrowed or edited term,
   several terms merged into one, or a wave, peak or decay that the residual suggests.
2. Fit. One pass of the evaluator gives each child's normal equations. Its weights are solved
   exactly, and a term is dropped if it gains less than its size penalty. Promising children take up
   to four Levenberg-Marquardt steps on their inner constants.
3. Keep the eight best of each size. An island that stagnates starts afresh.
4. After each island's turn, prune its most promising formula and offer its best to the front.

Islands take turns. They fit the target itself, its logarithm, and its powers -2, -1 and 2, where
its signs and the allowed functions permit. Once a formula shows that the inputs act in groups, as
many islands again search in those groups. Ridge regressions also join the front. An island starts
on 128 rows (1024 for classes), and takes more while the data look noisy, up to 65,536.
"""
