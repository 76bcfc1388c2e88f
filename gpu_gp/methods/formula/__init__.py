"""The search for a formula: an intercept plus up to 31 weighted terms, each a tree.

1. Breed. A child is its parent with one new term: a product of inputs, a borrowed or edited term,
   or several terms merged into one.
2. Fit. One pass of the evaluator gives each child's normal equations. Its weights are solved
   exactly, and a term is dropped if it gains less than its size penalty. Promising children take up
   to four Levenberg-Marquardt steps on their inner constants.
3. Keep the eight best of each size. An island that stagnates starts afresh.

Four islands take turns. They fit the target itself, its logarithm, its inverse and its square,
where its signs and the allowed functions permit. Ridge regressions also join the front. An island
starts on 256 rows (1024 for classes), and takes more while the data look noisy, up to 65,536.
"""
