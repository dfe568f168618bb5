"""The HTML report."""

import base64
from html.parser import HTMLParser

import numpy as np
import pytest
from support import assert_same_bits

import regretless as rl

LABELS = ["<script>alert(1)</script>", '"><img src=x>', "{{ 7 * 7 }} $ε$ 'it'\\"]


class Page(HTMLParser):
    """A page's tags, and its text by the tag that it follows."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], {}
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.tags:
            self.texts.setdefault(self.tags[-1][0], []).append(data)


@pytest.fixture(scope="module")
def result():
    means = np.linspace(0, 1, 20) ** 2
    rules = rl.sweep(
        rl.EpsilonGreedy, epsilon=rl.sweep(rl.Decay, start=1, rate=[0.5, 0.7, 0.9]), initial=[means]
    )
    problem = rl.GaussianBandit(means=means, names=[f"<i>{arm}" for arm in range(20)])
    return rl.simulate(problem, dict(zip(LABELS, rules, strict=True)), steps=30, runs=50, rank_by="regret")


@pytest.fixture(scope="module")
def page(result, tmp_path_factory):
    return Page(result.report(tmp_path_factory.mktemp("report") / "new" / "r.html"))


def test_it_holds_the_verdict_and_every_label_as_text(result, page):
    assert result.verdict() in page.texts["p"]
    assert set(LABELS) <= set(page.texts["th"])
    assert not {"script", "i", "link", "a"} & {tag for tag, _ in page.tags}


def test_its_pictures_are_inside_it(page):
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert len(sources) == 4
    for source in sources:
        assert base64.b64decode(source.removeprefix("data:image/png;base64,")).startswith(b"\x89PNG")


def test_its_code_repeats_the_result(result, page):
    namespace = {}
    exec(page.texts["pre"][0], namespace)
    assert_same_bits(result, namespace["result"])
    assert namespace["result"].verdict() == result.verdict()
    assert any(rl.__version__ in text for text in page.texts["p"])


def test_a_folder_is_no_place_for_it(result, tmp_path):
    with pytest.raises(rl.InputError, match="must name a file"):
        result.report(tmp_path)


def test_runs_that_met_no_reward_are_not_called_optimal():
    """Right is the first action on offer, so an empty table's greedy policy happens to be the best."""
    never = repr(rl.simulate(rl.Maze("S..G", time_limit=2), rl.QLearning(), episodes=3, runs=4, rng=0))
    assert "4 of 4 runs never met a reward" in never
    assert "optimal" not in never
    some = rl.simulate(rl.Maze("S..G", time_limit=3), rl.QLearning(), episodes=1, runs=40, rng=0)
    assert f"of the {some.totals().reward.sum():.0f} runs that met a reward" in repr(some)


def test_a_rule_without_source_is_said_to_have_run_as_plain_python():
    scope = {"rl": rl}
    exec("class First(rl.EpsilonGreedy):\n def choose(self, memory, turn, rng): return 0", scope)
    with pytest.warns(UserWarning, match="plain Python"):
        result = rl.simulate(rl.BernoulliBandit(arms=2), scope["First"](0), steps=2, runs=2)
    assert "ran slowly, as plain Python" in repr(result)


def test_the_curve_of_a_flag_is_right_in_blocks_of_one_run():
    def simulate(**options):
        return rl.simulate(rl.BernoulliBandit(arms=3), rl.UniformRandom(), steps=30, rng=0, **options)

    first = simulate(runs=1)
    optimal = rl.trace(first.problem, rl.UniformRandom(), steps=30, rng=0).optimal
    assert first.curves().optimal.tolist() == optimal.tolist()
    apart, together = rl.combine([first, simulate(runs=1, first_run=1)]).curves(), simulate(runs=2).curves()
    assert apart.optimal_se.tolist() == pytest.approx(together.optimal_se.tolist())
