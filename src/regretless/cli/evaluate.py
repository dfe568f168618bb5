"""`regretless evaluate`: fixed policies and learning rules on a log."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import regretless
from regretless.base.errors import InputError
from regretless.cli.flags import flags_of, given, split_numbers, with_flags
from regretless.cli.own_code import RuleFiles

if TYPE_CHECKING:
    import pandas as pd

    from regretless.offline.learned_policy import LearnedPolicy
    from regretless.offline.log import Log

MOST_ARMS_SHOWN, MOST_FEATURES_SHOWN = 8, 40


def evaluate(
    ctx: typer.Context,
    files: Annotated[
        list[str],
        typer.Argument(
            help="CSV, TSV, JSON, Parquet, Excel, or an agent's file; or one an arm: old=a.csv new=b.csv."
        ),
    ],
    policy: Annotated[
        list[str] | None,
        typer.Option(
            help='An arm, "uniform", "red=0.8,blue=0.2", or an arm a slot. Repeatable. [default: uniform]'
        ),
    ] = None,
    against: Annotated[
        str | None, typer.Option(help="A policy whose value is subtracted from that of each other.")
    ] = None,
    replay: Annotated[
        list[str] | None, typer.Option(help='A rule to replay, such as "EpsilonGreedy(0.1)". Repeatable.')
    ] = None,
    learn: Annotated[
        bool, typer.Option("--learn", help="Learn a policy from the contexts, show its weights and value it.")
    ] = False,
    verdict: Annotated[
        bool, typer.Option("--verdict", help="Summarise the arms, and say whether one has won.")
    ] = False,
    control: Annotated[
        str | None, typer.Option(help="The arm to measure lifts from. Implies --verdict.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(help="An HTML file for the verdict. Implies --verdict.")
    ] = None,
    among: Annotated[
        list[str] | None,
        typer.Option(help="An arm that can win, or that --learn may play. Repeatable. [default: all]"),
    ] = None,
    better: Annotated[
        str | None, typer.Option(help='Which rewards win: "higher" or "lower". Implies --verdict.')
    ] = None,
    margin: Annotated[
        float | None, typer.Option(help="A loss that is too small to matter. Implies --verdict.")
    ] = None,
    rule_files: RuleFiles = None,
    arm: Annotated[
        str, typer.Option(help="The column of the arm, by its name or its number from 0.")
    ] = "arm",
    reward: Annotated[str, typer.Option(help="The column of its reward.")] = "reward",
    probability: Annotated[
        str, typer.Option(help='The column of the chance that it had, or a fixed split: "old=0.8,new=0.2".')
    ] = "probability",
    context: Annotated[
        list[str] | None, typer.Option(help='Columns known before each decision: "device,age". Repeatable.')
    ] = None,
    categories: Annotated[
        list[str] | None, typer.Option(help="Those of them whose numbers are only labels. Repeatable.")
    ] = None,
    offered: Annotated[str | None, typer.Option(help="The column of the arms that had a chance.")] = None,
    time: Annotated[str | None, typer.Option(help="The column of each decision's time.")] = None,
    in_order: Annotated[
        bool | None,
        typer.Option("--in-order/--no-order", help="Whether the rows are in the order of the decisions."),
    ] = None,
    trials: Annotated[str | None, typer.Option(help="The column of how many decisions a row totals.")] = None,
    aggregate: Annotated[
        str | None, typer.Option(help="What a row of many trials holds: sum, mean or cumulative.")
    ] = None,
    user: Annotated[str | None, typer.Option(help="The column of users, if one has several rows.")] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(help="Columns that the verdict need not ask about. Repeatable.")
    ] = None,
    slot: Annotated[str | None, typer.Option(help="The column of the position that showed the arm.")] = None,
    slate: Annotated[
        str | None, typer.Option(help="The column of the page, if probabilities leave out the arms above.")
    ] = None,
    aliases: Annotated[
        list[str] | None, typer.Option(help='A spelling and its arm: "New=new". Repeatable.')
    ] = None,
    exact_names: Annotated[
        bool, typer.Option("--exact-names", help="Arms whose names are alike are different arms.")
    ] = False,
    assume_uniform: Annotated[
        bool, typer.Option("--assume-uniform", help="Without probabilities: every arm was equally likely.")
    ] = False,
    level: Annotated[float, typer.Option(help="The confidence of intervals and the verdict.")] = 0.95,
    reward_range: Annotated[
        str | None, typer.Option(help="The lowest and highest reward that can occur, such as 0,500.")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="The length of a replay. [default: the longest]")] = None,
    runs: Annotated[
        int | None, typer.Option(help="Replays of each rule. [default: 1000, or fewer with contexts]")
    ] = None,
    rng: Annotated[int | None, typer.Option("--rng", "--seed", help="The seed of the replays.")] = None,
    header: Annotated[bool, typer.Option(help="Whether a row names the columns.")] = True,
    delimiter: Annotated[str | None, typer.Option(help="The character between cells, if unclear.")] = None,
    sheet: Annotated[
        list[str] | None, typer.Option(help='The sheet of a workbook; or "old=A", once for each arm.')
    ] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2027, if unclear.")
    ] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, if no number shows it.")] = None,
    encoding: Annotated[str | None, typer.Option(help="That of text which is not UTF-8 or UTF-16.")] = None,
    pending: Annotated[
        str, typer.Option(help='A number for blank rewards. For an agent\'s file, also "wait" or "drop".')
    ] = "wait",
) -> None:
    """Tell from a log which arm is best, or what policies and learning rules would have earned."""
    from regretless.cli.experiment_files import read_rules
    from regretless.experiments.question import verdict_confidence

    flags = flags_of(ctx.command)
    rules = read_rules(replay) if replay else None
    limits: Any = None if reward_range is None else split_numbers("--reward-range", reward_range)
    log = regretless.read_log(
        one_or_by_arm("the files", files),
        arm=read_column(arm),
        reward=read_column(reward),
        probability=read_shares("--probability", probability)
        if "=" in probability
        else read_column(probability),
        trials=read_column(trials),
        aggregate=aggregate,  # type: ignore[arg-type]  # read_log checks it
        user=read_column(user),
        time=read_column(time),
        in_order=in_order,
        ignore=split_columns(ignore),
        context=split_columns(context),
        categories=split_columns(categories),
        offered=read_column(offered),
        slot=read_column(slot),
        slate=read_column(slate),
        aliases=read_pairs("--aliases", aliases or []),
        exact_names=exact_names,
        header=header,
        delimiter=delimiter,
        sheet=one_or_by_arm("--sheet", sheet) if sheet else None,
        decimal=decimal,
        day_first=day_first,
        encoding=encoding,
        pending=read_pending(pending),
    )
    decisions = log.decisions().sum()
    size = f"{len(log):,} rows" if log.trials is None else f"{decisions:,} decisions in {len(log):,} rows"
    print(f"{size} on {len(log.arms):,} arms, with a mean reward of {log.reward.sum() / decisions:.6g}")
    question = given(better=better, margin=margin)
    if verdict := verdict or bool(question) or control is not None or report is not None:
        if better == "lower" and (learn or rules):
            raise InputError("--better lower is only for the verdict; --learn and --replay seek high rewards")
        options = {"confidence": verdict_confidence(level, "level"), "reward_range": limits, "among": among}
        options |= question
        table = log.summary(control, **options).dropna(axis=1, how="all")
        print("", table.to_string(index_names=False, float_format="{:.4g}".format), "", sep="\n")
        print(with_flags(log.verdict(**options), flags))
        if report is not None:
            print(f"Wrote {log.report(report, control, **options)}", file=sys.stderr)
    texts = policy or ([] if learn or ((rules or verdict) and against is None) else ["uniform"])
    policies = [(text, read_policy("--policy", text, log)) for text in texts]
    if learn:
        learned = regretless.learn_policy(log, among=among, assume_uniform=assume_uniform)
        print("", *describe_learned(learned, log), sep="\n")
        policies.append(("learned from the contexts", learned))
    for text, each in policies:
        table = regretless.evaluate(
            log,
            each,
            against=None if against is None else read_policy("--against", against, log),
            level=level,
            reward_range=limits,
            assume_uniform=assume_uniform,
        )
        title = text if against is None else f"{text} less {against}"
        print("", *describe(title, table, level, flags), sep="\n")
    if rules:
        result = regretless.replay(log, rules, steps=steps, runs=runs, rng=rng, assume_uniform=assume_uniform)
        print(f"\n{result!r}")


def read_column(text: str | None) -> Any:
    """Read a column's name or number."""
    return int(text) if text is not None and re.fullmatch(r"0|-?[1-9]\d{0,8}", text) else text


def split_columns(texts: list[str] | None) -> list[Any] | None:
    """Read columns, from flags that may each have several with commas between."""
    if texts is None:
        return None
    return [read_column(name.strip()) for text in texts for name in text.split(",") if name.strip()]


def read_pairs(what: str, texts: list[str]) -> dict[str, str]:
    """Read pairs such as old=a.csv."""
    pairs = {name: value for name, _, value in (text.partition("=") for text in texts) if name and value}
    if len(pairs) < len(texts):
        raise InputError(f"{what} must be pairs with a name each, like old=A and new=B, got {texts}")
    return pairs


def one_or_by_arm(what: str, texts: list[str]) -> Any:
    """Read one value, or one for each arm."""
    return texts[0] if len(texts) == 1 else read_pairs(what, texts)


def read_policy(flag: str, text: str, log: Log) -> Any:
    """Read an arm, arms with their probabilities, or an arm for each slot."""
    from regretless.readers.parsing import arm_name

    if text in log.arms:
        return text
    if "=" in text:
        return read_shares(flag, text)
    if log.slots and "," in text:
        return [name.strip() for name in text.split(",")]
    return arm_name(float(text), log.arms) if re.fullmatch(r"\d+\.\d+", text) else text


def read_pending(text: str) -> float | str:
    """Read a reward, or a word."""
    from regretless.base import checks

    try:
        return float(text)
    except ValueError:
        return checks.choice("pending", text, ("wait", "drop", "keep"))


def read_shares(flag: str, text: str) -> dict[str, float]:
    """Read arms with their probabilities."""
    pairs = [part.rpartition("=") for part in text.split(",")]
    try:
        shares = {name.strip(): float(share) for name, _, share in pairs if name.strip()}
    except ValueError:
        shares = {}
    if len(shares) < len(pairs):
        raise InputError(f"{flag} must name each arm once, like red=0.8,blue=0.2, got {text!r}")
    return shares


def describe(policy: str, table: pd.DataFrame, level: float, flags: dict[str, str]) -> Iterator[str]:
    """Yield the lines that present one policy's estimates."""
    reason = with_flags(table.reason.iloc[0], flags)
    if table.value.isna().all():
        yield f"Policy {policy}: {reason}"
        return
    size = table.effective_sample_size.iloc[0]
    yield f"Policy {policy}: effective sample size {size:,.0f}, {100 * level:g}% intervals"
    yield table[["value", "low", "high"]].to_string(index_names=False, float_format="{:.6g}".format)
    if reason:
        yield f"Note: {reason}"


def describe_learned(policy: LearnedPolicy, log: Log) -> Iterator[str]:
    """Yield the lines that show which arms a learned policy plays most, and their weights."""
    import pandas as pd

    shares = pd.Series(policy.select(log)).value_counts(normalize=True)
    shown = shares.iloc[:MOST_ARMS_SHOWN]
    plays = ", ".join(f"{arm} in {share:.1%}" for arm, share in shown.items())
    others = ", and other arms in the rest" if len(shares) > len(shown) else ""
    yield f"The learned policy plays {plays} of the rows{others}."
    if log.arm_rows is not None:
        return
    yield "Its weights:"
    weights = policy.weights().loc[shown.index].T
    yield weights.to_string(index_names=False, max_rows=MOST_FEATURES_SHOWN, float_format="{:.3g}".format)
