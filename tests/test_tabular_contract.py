"""What every tabular rule must do. The rules are found in the package's exports."""

import inspect
import pickle

import numpy as np
import pytest
from mdp_support import tabular
from support import assert_same_bits, every, name_of

import regretless as rl
from regretless.cli import expressions
from regretless.rules.tabular.finite_horizon import FiniteHorizonRule
from regretless.rules.tabular.prediction import PredictionRule

RULES = every(rl.TabularRule)
DISCOUNTING = [cls for cls in RULES if not issubclass(cls, FiniteHorizonRule | rl.DifferentialSarsa)]
CONTROL = [cls for cls in DISCOUNTING if not issubclass(cls, PredictionRule)]
# All these problems have four actions and masks, so each rule needs one kernel a target.
MAZE = rl.Maze.from_text("S..#\n.#.H\n...G", slip=0.3, step_reward=-0.125, time_limit=12)
SMALL_MAZE = rl.Maze.from_text("S.G", slip=0.3, step_reward=-0.125, time_limit=3)


def only_action_1(rows, **options):
    """A problem in which each state offers action 1 alone: (state, next state, reward, terminated)."""
    table = [(state, 1, to, 1.0, reward, ends) for state, to, reward, ends in rows]
    return rl.MDP.from_table(table, actions=4, **options)


@pytest.mark.parametrize("cls", RULES, ids=name_of)
class TestEveryRule:
    @pytest.mark.usefixtures("all_lanes")
    def test_every_target_gives_the_same_bits(self, cls):
        rule = tabular(cls, step_size=rl.PowerDecay(0.5, power=0.3), initial=rl.Uniform(-1, 1))
        maze = MAZE if cls in DISCOUNTING else SMALL_MAZE  # plain Python plans slowly
        lanes, scalar, plain = (
            rl.simulate(maze, rule, episodes=4, runs=9, rng=1, target=target)
            for target in ("lanes", "scalar", "python")
        )
        assert_same_bits(lanes, scalar)
        assert_same_bits(lanes, plain)
        assert np.isfinite(lanes.values()).all()

    def test_a_trace_is_run_0_and_takes_only_legal_actions(self, cls):
        steps = rl.trace(MAZE, tabular(cls), episodes=30, rng=5)
        result = rl.simulate(MAZE, tabular(cls), episodes=30, runs=8, rng=5)
        assert MAZE.legal[steps.state, steps.action].all()
        assert len(steps) / 30 == result.totals().length[0]
        assert steps.cut.sum() / 30 == result.totals().cut[0]
        assert steps.value_after.iloc[-1] == result.values(run=0)[steps.state.iloc[-1]]

    def test_it_is_a_documented_immutable_value(self, cls):
        rule = cls()
        assert pickle.loads(pickle.dumps(rule)) == rule == expressions.parse(str(rule))
        assert hash(rule) == hash(cls())
        assert ">>>" in cls.__doc__
        described = "".join(base.__doc__ for base in cls.__mro__)
        assert all(f"{name}: " in described for name in inspect.signature(cls).parameters)

    @pytest.mark.parametrize("bad", [float("nan"), float("inf"), "many", [[], 1]], ids=str)
    def test_every_setting_is_checked(self, cls, bad):
        for name in inspect.signature(cls).parameters:
            with pytest.raises(rl.InputError, match=name):
                cls(**{name: bad})


@pytest.mark.parametrize("cls", DISCOUNTING, ids=name_of)
class TestEveryRuleWithADiscount:
    def test_a_time_limit_is_not_the_end_of_the_world(self, cls):
        loop, rule = (
            only_action_1([(0, 0, 1.0, False)], time_limit=1),
            tabular(cls, step_size=0.5, discount=0.1),
        )
        result = rl.simulate(loop, rule, episodes=4000, runs=4, rng=0)
        assert result.values()[0] == pytest.approx(1 / 0.9, rel=1e-6 if rule.step_size else 1e-3)
        assert result.summary().cut.iloc[0] == 1

    def test_illegal_actions_and_what_follows_termination_enter_no_target(self, cls):
        # Untouched cells hold 0, which would beat every true value here.
        chain = only_action_1([(0, 1, -1.0, False), (1, 0, -2.0, True)])
        result = rl.simulate(chain, tabular(cls, step_size=0.5, discount=0.5), episodes=1000, runs=4, rng=0)
        assert result.values().tolist() == pytest.approx([-2, -2])
        assert result.policy().tolist() == [1, 1]


@pytest.mark.parametrize("cls", CONTROL, ids=name_of)
def test_control_finds_the_shortest_path_when_all_values_are_negative(cls):
    corridor = rl.Maze.from_text("...S.G\n.####.", step_reward=-1, goal_reward=-1)
    settings = {"initial": -10} if cls is rl.OffPolicyMonteCarlo else {}
    result = rl.simulate(corridor, cls(discount=0.9, **settings), episodes=300, runs=64, rng=0)
    assert result.path() == [3, 4, 5]
    assert result.optimality().optimal.iloc[0] > 0.9
