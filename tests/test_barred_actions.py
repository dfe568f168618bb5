"""Each use of a row with barred actions is right over the actions on offer, or is refused, on every target."""

# ruff: noqa: E501

import random

import numpy as np
import pytest
from support import TARGETS, defined

import regretless as rl

# State 1 offers actions 1, 2 and 4 of five. The rule stores what it makes of that row, which never changes.
ROWS = [(0, 0, 1, 1.0, 0.0, False), *((1, action, 1, 1.0, 0.0, True) for action in (1, 2, 4))]
OFFERED, VALUES = [1, 2, 4], np.array([-3.0, -1.0, -2.5])
RULE = """
class Reader(rl.ActionValueRule):
    def tables(self):
        return super().tables() | {{"block": rl.per_action(1.0, shape=2)}}

    def learn(self, memory, step, rng):
        if step.state == 0:
            turn = step.next_turn
            memory.q[1, turn.actions] = [-3.0, -1.0, -2.5]
            q = memory.q[step.next_state]
            {}
            memory.q[0, 0] = answer
"""


def learned(body, target):
    *lines, last = body.split("; ")
    rule = defined(RULE.format("\n            ".join([*lines, f"answer = {last}"])), "Reader")()
    problem = rl.MDP.from_table(ROWS, actions=5)
    return rl.simulate(problem, rule, episodes=1, runs=1, rng=0, target=target).values()[0]


def weighed(expressions):
    return " + ".join(f"{number + 1.5} * ({each})" for number, each in enumerate(expressions))


RIGHT = {
    "max(q)": -1,
    "min(q)": -3,
    "q.sum()": -6.5,
    "np.mean(q * 3)": -6.5,
    "np.ptp(q)": 2,
    "np.argmin(-q)": 2,
    "q.flatten().max()": -1,
    "q.copy()[::-1].max()": -1,
    "np.arange(5)[q > -2.7].sum()": 6,
    "np.arange(5)[~(q < -2.7)].sum()": 6,
    "np.count_nonzero(q > -9)": 3,
    "list(q).index(max(q))": 2,
    "sum([a for a, v in enumerate(q) if v > -2.7])": 6,
    "sum(q[a] for a in range(len(q)) if turn.offers(a))": -6.5,
    "(np.exp(q) / np.exp(q).sum()) @ q": np.exp(VALUES) @ VALUES / np.exp(VALUES).sum(),
    "(np.arange(len(q)) == 2) @ q": -1,
    "np.max(q * np.arange(1, len(q) + 1))": -3,
    "np.median(q[turn.actions])": -2.5,
    "turn.on_offer(q, 7.0).sum()": 7.5,
    "0 in q": 0,
    "memory.block[1, turn.actions].sum() + memory.block[1][2].sum()": 8,
}


@pytest.mark.parametrize("target", TARGETS)
def test_what_passes_over_barred_actions(target):
    assert learned(weighed(RIGHT), target) == pytest.approx(eval(weighed(map(float, RIGHT.values()))))


@pytest.mark.parametrize("target", TARGETS)
def test_the_manuals_idiom_gives_expected_sarsas_target(target):
    body = "q = memory.q[turn.state, turn.actions]; p = np.full(len(q), 0.3 / len(q)); p[np.argmax(q)] += 0.7; p @ q"
    assert learned(body, target) == pytest.approx(0.1 * -6.5 + 0.7 * -1)


@pytest.mark.parametrize("target", TARGETS)
def test_a_loop_over_all_pairs_may_carry_barred_cells_along(target):
    body = "for a in range(len(q)): memory.q[1, a] += 0.5 * memory.q[1, a]; q.sum()"
    assert learned(body, target) == -9.75


@pytest.mark.parametrize("target", ["lanes", "python"])
@pytest.mark.parametrize(
    "body",
    [
        "p = np.full(len(q), 0.1 / len(q)); p[np.argmax(q)] += 0.9; p @ q",
        "q.sum() / len(q)",
        "n = q.shape[0] - 1; q.sum() * (1 / n)",
        "np.ones(5) / 5 @ q",
        "p = np.ones(len(q)); weighted = p / p.sum() * q; weighted.sum()",
        "sum(q)",
        "sum(v for v in q)",
        "q[0]",
        "best = 0; for a in range(5): best = a if q[a] > q[best] else best; best",
        "max(range(5), key=lambda a: q[a])",
        "memory.block[1].min(axis=1).sum()",
        "memory.block[1, :, 0].sum()",
        "q[[0, 1]].max()",
        "math.exp(q[3])",
        "np.array(q).max()",
        "np.max([q, q])",
        "np.sort(q)[-1]",
        "sorted(q)[-1]",
        "np.median(q)",
        "np.outer(q, q).min()",
        "rng.choice(q)",
        "plain = np.zeros(5); plain[:] = q; plain.max()",
        "plain = np.zeros(5); plain += q; plain.max()",
    ],
)
def test_what_would_count_them_is_refused_with_the_remedy(body, target):
    with pytest.raises(rl.InputError, match=r"turn\.(actions|on_offer)"):
        learned(body, target)


ARRAYS = [
    "(A + A)",
    "(A * N)",
    "(A * A)",
    "np.exp(A / 9)",
    "np.where(A > N, A, N)",
    "np.maximum(A, N)",
    "abs(A)",
    "A.copy()",
    "(-A)",
    "(A - N)",
    "np.clip(A, -2, 2)",
    "np.ones_like(A)",
]
NUMBERS = [
    "A.max()",
    "min(A)",
    "np.sum(A)",
    "A.mean()",
    "np.std(A)",
    "(A @ A)",
    "(A > N).sum()",
    "np.prod(A)",
    "A[A >= min(A)].min()",
    "np.linalg.norm(A)",
    "np.cumsum(A)[-1]",
    "float(np.all(A < N))",
]


def random_number(rng, template="N", depth=3):
    def part(letter):
        if depth == 0:
            return "q" if letter == "A" else "-1.5"
        return random_number(rng, rng.choice(ARRAYS if letter == "A" else NUMBERS), depth - 1)

    return "".join(part(each) if each in "AN" else each for each in template)


@pytest.mark.parametrize("target", TARGETS)
def test_random_expressions_are_what_they_would_be_with_no_barred_actions(target):
    rng = random.Random(0)
    expression = weighed(random_number(rng) for _ in range(12))
    assert learned(expression, target) == pytest.approx(eval(expression, {"np": np, "q": VALUES}))


class CountsEveryColumn(rl.ActionValueRule):
    def learn(self, memory, step, rng):
        ahead = step.ahead(step.next_turn.on_offer(memory.q[step.next_state], 0.0).mean())
        memory.q[step.state, step.action] += 0.5 * (step.reward + ahead - memory.q[step.state, step.action])


def test_check_rule_adds_a_barred_action():
    with pytest.raises(rl.InputError, match="once the problem has an action that no state offers"):
        rl.check_rule(CountsEveryColumn())


class Sarsa(rl.ActionValueRule):
    def following(self, memory, step, rng):
        return step.next_action

    def learn(self, memory, step, rng):
        ahead = step.ahead(memory.q[step.next_state, self.following(memory, step, rng)])
        memory.q[step.state, step.action] += 0.5 * (step.reward + ahead - memory.q[step.state, step.action])


class DrawsTwice(Sarsa):
    def following(self, memory, step, rng):
        return self.choose(memory, step.next_turn, rng)


def test_check_rule_tells_sarsa_from_a_rule_that_draws_its_next_action_twice():
    assert rl.check_rule(Sarsa()).target == "lanes"
    with pytest.raises(rl.InputError, match=r"step\.next_action"):
        rl.check_rule(DrawsTwice())


def test_a_trace_refuses_what_a_simulation_does():
    rule = defined(RULE.format("answer = q.sum() / len(q)"), "Reader")()
    with pytest.raises(rl.InputError, match=r"turn\.actions"):
        rl.trace(rl.MDP.from_table(ROWS, actions=5), rule, episodes=1)
