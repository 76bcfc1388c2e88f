import pytest
from support import oracle
from support.tables import textbook_multiplexer

from gpu_gp.problems import proof
from gpu_gp.problems.proof import OverBudget, diagram_leaves


@pytest.mark.parametrize(("problem", "address_bits"), [("mux37", 5), ("mux135", 7), ("mux521", 9)])
def test_eval_proves_wide_multiplexers(record, problem, address_bits):
    assert record("eval", problem, textbook_multiplexer(address_bits))["proved"]


def test_eval_finds_the_one_case_in_2_to_the_70(record):
    needle = "a0"
    for name in [f"a{i}" for i in range(1, 6)] + [f"d{i}" for i in range(64)]:
        needle = f"and({name if int(name[1:]) % 2 else f'not({name})'}, {needle})"
    program = f"xor({needle}, {textbook_multiplexer(6)})"
    verdict = record("eval", "mux70", program)
    assert (verdict["proved"], verdict["solved"], verdict["errors"]) == (False, False, 1)
    case = verdict["counterexample"]["inputs"]
    assert oracle.value(oracle.parse(program), case) != oracle.multiplexer(case)
    assert oracle.value(oracle.parse(verdict["simplified"]), case) != oracle.multiplexer(case)


def test_a_proof_over_budget_claims_nothing(record, monkeypatch):
    monkeypatch.setattr(proof, "MOST_DIAGRAM_NODES", 200)
    verdict = record("eval", "mux135", textbook_multiplexer(7))
    assert (verdict["errors"], verdict["proved"], verdict["counterexample"]) == (0, False, None)


def test_the_budget_is_for_live_nodes_and_gives_one_answer():
    def nodes_made(budget):
        """An inner product of n pairs, with its factors apart, has 2^(n + 1) - 1 nodes."""
        false, _, *x = diagram_leaves(range(22), budget)
        total = 0
        for step in range(1, 11):
            product = false
            for at in range(11):
                product ^= x[at] & x[11 + at * step % 11]
            total += product.node_count()
        return total

    for _ in range(10):
        assert nodes_made(8000) == 10 * (2**12 - 1)
        with pytest.raises(OverBudget):
            nodes_made(2000)


def test_a_wide_pla_is_proved_on_its_care_set_only(record, file):
    cubes = [f"11{'-' * 38} 1", f"0{'-' * 38}1 0", f"10{'1' * 38} 0"]
    path = file("wide.pla", "\n".join([".i 40", ".o 1", ".type fr", *cubes]))
    assert record("eval", path, "and(x00, x01)")["proved"]
    assert record("eval", path, "if(x00, x01, not(x39))")["proved"]
    wrong = record("eval", path, "x00")["counterexample"]["inputs"]
    assert list(wrong.values()) == [1, 0] + [1] * 38
    assert record("run", path, "--seed", 1)["proved"]
