"""Koza's artificial ant, on a short trail: primitives that act, and one with lazy arguments.

Prints:
    food left: 0
"""

import gpu_gp

TRAIL = [".###....", "...#....", "...#.##.", "......#.", "...#..#.", "...##.#."]
FOOD = {complex(x, y) for y, row in enumerate(TRAIL) for x, cell in enumerate(row) if cell == "#"}


class Ant:
    def run(self, program):
        self.place, self.heading, self.moves, self.food = 0, 1, 60, set(FOOD)
        while self.moves > 0 and self.food:
            program()
        return len(self.food)

    def act(self, turn, step):
        if self.moves > 0:
            self.moves, self.heading = self.moves - 1, self.heading * turn
            self.place += step * self.heading
            self.food.discard(self.place)

    def if_food_ahead(self, yes, no):
        (yes if self.place + self.heading in self.food else no)()


ant = Ant()
functions = [gpu_gp.Function(ant.if_food_ahead, lazy=True)]
functions += [gpu_gp.Function(lambda first, second: None, "both")]
for name, *action in ("move", 1, 1), ("left", -1j, 0), ("right", 1j, 0):
    functions.append(gpu_gp.Function(lambda action=action: ant.act(*action), name))
result = gpu_gp.run(gpu_gp.Problem.from_fitness(ant.run, [], functions), target_loss=0, seed=1)
print(f"food left: {result.loss:g}")
