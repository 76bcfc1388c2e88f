"""`--method circuit`: small circuits, by annealing graphs that are correct at all times.

`starts` builds first circuits in several ways. A generation anneals each of a few of them. A move
(`moves`) works out on which cases a gate's value matters, and puts other gates in its place
that agree with it there (`resubstitution`). This is Cartesian GP's neutral drift with a semantic
mutation. `search` selects among the circuits by cost, and `library` says what the gates cost.
"""
