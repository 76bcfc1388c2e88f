"""Making programs smaller without changing their answers.

A Boolean tree is simplified in three steps, each checked against the original. Pruning replaces a
subtree with a smaller one that agrees wherever it can affect the output. Expansion rebuilds
subtrees from their decision diagrams, where that is smaller. Then the tree is pruned again.
"""
