"""Rule learning: a list of rules on bits, and on a table rules that vote.

1. Conditions become columns of bits, and a rule is a conjunction that the evaluator runs on them.
2. Each row, up to 131,072 of them, is a niche. It keeps the best rules that match it and predict
   its class.
3. Each child is bred for one niche, by covering its row or by varying the niches' rules. The
   evaluator counts its matches on all rows. If it wins its own niche, it competes for all others.
4. The niches' rules are compacted to the set with the shortest description length. A list is a
   greedy cover that is then pruned. A vote is a stepwise logistic regression on all rows.
5. At the end, each threshold moves to a round number midway between the rows that it separates.
"""
