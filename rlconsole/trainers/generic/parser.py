"""Reads the log of a trainer that nobody has described."""

import re
from dataclasses import dataclass, field, fields, replace

from rlconsole.trainers.base import Marker, Record, whole
from rlconsole.trainers.generic import markers
from rlconsole.trainers.generic.names import is_evaluation, pick_step
from rlconsole.trainers.generic.picks import Picks
from rlconsole.trainers.generic.survey import (
    BAR,
    FIRST_NUMBER,
    NameSurvey,
    SurveyingParser,
    are_settings,
    is_counter,
    is_measure,
    is_reward,
)
from rlconsole.trainers.printed.bars import Bar, find_bar
from rlconsole.trainers.printed.pairs import Pairs, read_pairs, without_logger
from rlconsole.trainers.printed.shapes import Printed, ShapeParser

COUNTED = "a count of the rows"
MAX_KEYS = 2000
MAX_READINGS = 12
SETTLED_STEPS = 3
_FIRST_NUMBER = re.compile(r"(?:\[ *(\d{1,15})(?:/\d+)?\]|(\d{1,15}):) ")
_ROWS_OF = {"heading": "lone", "lone": "lone", "box": "box", "item": "item", "titles": "titles"}
_LETTERS = {"R": "episode reward", "E": "episodes", "F": "frames", "I": "env steps"}
_DONE = frozenset({"finished", "done", "completed", "complete", "pipeline"})


def _is_sentence(pairs: Pairs) -> bool:
    return len(pairs.other_words) > 4 + 2 * (len(pairs.numbers) + len(pairs.totals))


def _spell_out_letters(pairs: Pairs) -> None:
    """Some print `F: 2000 | E: 4 | R: 3.5`. A letter means nothing unless the line also counts episodes."""
    if "R" in pairs.numbers and not pairs.numbers.keys().isdisjoint(("E", "Ep", "ep", "episode", "Episode")):
        pairs.numbers = {_LETTERS.get(key, key): value for key, value in pairs.numbers.items()}
    if "T" in pairs.totals:  # alone, it is as often a time
        pairs.numbers["timestep"] = pairs.numbers.pop("T")
        pairs.totals["timestep"] = pairs.totals.pop("T")


def _join_environments(pairs: Pairs) -> None:
    """`reward_env_3` is the return of whichever environment has just ended an episode."""
    for key in [key for key in pairs.numbers if "_env_" in key]:
        pairs.numbers[re.sub(r"(?<=_env)_\d+$", "", key)] = pairs.numbers.pop(key)


def _marked_if_evaluation(pairs: Pairs) -> dict[str, float]:
    """`Eval: reward=3` is another metric than `reward=3`."""
    if not any(map(is_evaluation, pairs.other_words)):
        return pairs.numbers
    return {
        key if is_counter(key) or is_evaluation(key) else f"eval/{key}": value for key, value in pairs.numbers.items()
    }


@dataclass
class GenericParser(SurveyingParser, ShapeParser):
    """Gathers lines into blocks of one step each. When a choice of names changes, the log is read again."""

    rows: list[str] = field(default_factory=list)
    """The shapes of several lines that have held a measure."""
    readings: int = 0
    is_outdated: bool = False
    asked_for_more: bool = False
    has_closed: bool = False
    advanced: bool = False
    """A counter or a bar has gone on, with or without metrics."""
    block: dict[str, float] = field(default_factory=dict)
    shapes: dict[str, str] = field(default_factory=dict)
    """The shape of the line that gave each key of the block."""
    totals: dict[str, int] = field(default_factory=dict)
    line: str = ""
    is_titled: bool = False
    """A line such as `Step 5` began the block."""
    is_complete: bool = False
    """The block is one line that is whole in itself."""
    step: int | None = None
    trained_step: int | None = None
    steps: int = 0
    last_measures: list[float] = field(default_factory=list)
    last_bar: list[int] = field(default_factory=list)
    """Its total and its count."""
    last_bar_text: str = ""
    closed_line = r"[│|}]$|(?:s/it|it/s).*\]$"

    def markers(self) -> tuple[Marker, ...]:
        rows = tuple(marker for shape in self.rows for marker in markers.ROWS[shape])
        if self.steps < SETTLED_STEPS or not self.reward_key:
            return (*markers.SEARCHING, *markers.for_key(self.step_key), *rows)
        if self.reward_has_its_step and self.step_key != FIRST_NUMBER and "titles" not in self.rows:
            return markers.when_settled(self.step_key, "")
        return (*markers.when_settled(self.step_key, self.reward_key), *rows)

    @property
    def picks(self) -> Picks:
        return Picks(self.reward_key, self.step_key or COUNTED)

    def revised(self) -> "GenericParser | None":
        """What to read the log again with, if earlier lines would now be read otherwise."""
        if not self.is_outdated or self.readings >= MAX_READINGS:
            return None
        fresh = GenericParser(rows=self.rows, readings=self.readings + 1)
        if self.asked_for_more:  # with more lines, the same numbers may get other names
            return fresh
        return replace(fresh, **{learnt.name: getattr(self, learnt.name) for learnt in fields(NameSurvey)})

    def are_titles(self, names: list[str]) -> bool:
        return any(map(is_counter, names)) and any(map(is_measure, names))

    def feed(self, actor: str, line: str) -> Record | None:
        bar = find_bar(line)
        printed = self._of_bar(bar) if bar else self._of_text(line)
        if printed.shape == "end":
            return self._close()
        if _is_sentence(printed.pairs):
            return None
        _spell_out_letters(printed.pairs)
        _join_environments(printed.pairs)
        numbers = _marked_if_evaluation(printed.pairs)
        counters = {key: value for key, value in numbers.items() if is_counter(key) and whole(value) is not None}
        has_measure = any(map(is_measure, numbers))
        if has_measure or any(map(is_measure, printed.names)):
            self._ask_for_rows(printed.shape)
        if not numbers:
            return None
        other_words = {word.lower() for word in printed.pairs.other_words}
        is_telling = has_measure or not other_words or (counters and len(numbers) > 1)
        if not is_telling and not other_words <= _DONE:
            return None
        if not any(map(is_evaluation, other_words)):
            self.see_counters(counters)
            self.advanced |= any(key in self.risen for key in counters)
        if not is_telling:  # `step 5 done` comes after its metrics
            return None
        is_title = printed.shape == "lone" and bool(counters) and not re.search(r"(?:[:=]\s*|\s{3})[\d,]+\W*$", line)
        is_whole = printed.shape in ("line", "dict") and bool(counters) and has_measure
        return self._add(printed, numbers, counters, line, is_title=is_title, is_whole=is_whole)

    def _of_text(self, line: str) -> Printed:
        first = _FIRST_NUMBER.match(line) or _FIRST_NUMBER.match(without_logger(line))
        printed = self.read(line[line.index(first[0]) + len(first[0]) :] if first else line)
        if first and any(map(is_measure, printed.pairs.numbers)):
            printed.pairs.numbers[FIRST_NUMBER] = float(first[1] or first[2])
            return printed._replace(shape="line")
        return printed

    def _of_bar(self, bar: Bar) -> Printed:
        label = without_logger(bar.label)
        text = f"{label}, {bar.postfix}"
        pairs = read_pairs(text)
        has_measure = any(map(is_measure, pairs.numbers))
        if has_measure or not bar._replace(label=label).is_chore:
            self.advanced |= self.last_bar[:1] == [bar.total or 0] and bar.done > self.last_bar[1]
            self.last_bar = [bar.total or 0, bar.done]
        if bar.rest:
            return self._of_text(bar.rest)
        if not has_measure or text == self.last_bar_text:  # a bar is drawn again and again with the same figures
            return Printed("nothing", Pairs())
        self.last_bar_text = text
        pairs.numbers[BAR] = float(bar.done)
        if bar.total:
            pairs.totals[BAR] = bar.total
        return Printed("line", pairs)

    def _ask_for_rows(self, shape: str) -> None:
        rows = _ROWS_OF.get(shape)
        if rows and rows not in self.rows:
            self.rows.append(rows)
            self.is_outdated = True
            self.asked_for_more = True

    def _add(
        self,
        printed: Printed,
        numbers: dict[str, float],
        counters: dict[str, float],
        line: str,
        *,
        is_title: bool,
        is_whole: bool,
    ) -> Record | None:
        # Some print each step twice, as a dict and as lines. Only a key that comes again in one shape begins another.
        repeats = any(self.shapes.get(key) == printed.shape for key in numbers)
        begins = is_title or is_whole or repeats or self.is_complete
        closed = self._close() if begins or len(self.block) > MAX_KEYS else None
        is_reward_row = printed.shape == "box" and self.reward_key not in self.block and any(map(is_reward, numbers))
        if not self.block or is_reward_row or not (self.is_titled or self._measures()):
            self.line = line[:1000]
        if not self.block:
            self.is_titled = is_title
            self.is_complete = is_whole
        self.block |= numbers
        self.shapes |= dict.fromkeys(numbers, printed.shape)
        self.totals |= printed.pairs.totals
        self.see_names(numbers, counters)
        if printed.shape == "box" and (counters or any(map(is_reward, numbers))):
            self.see_table(self.block)
        is_framed = is_whole or self.is_titled or printed.shape == "box"
        if is_framed and not self.risen and self._measures() and not are_settings(self.block):
            self.trust(key for key, value in self.block.items() if is_counter(key) and whole(value) is not None)
        self.is_outdated |= self.choose() and self.has_closed
        return self._close() if is_whole and closed is None else closed

    def _holds_settings(self) -> bool:
        """A trainer may well print a coefficient beside each reward."""
        return are_settings(self.block) and not (self.reward_key in self.block and self.reward_key in self.repeated)

    def _has_lost_its_zero(self) -> bool:
        """A leading `0: ` is taken for srun's label."""
        return self.step_key == FIRST_NUMBER and self.step is None and all(map(is_measure, self.block))

    def _step_of_block(self) -> int | None:
        if self.step_key in self.block:
            return whole(self.block[self.step_key])
        if self._has_lost_its_zero():
            return 0
        if self.step_key:
            return self.step
        is_a_row = self.reward_key in self.block if self.reward_key else any(map(is_measure, self.block))
        return (self.step or 0) + 1 if is_a_row and not self._holds_settings() else self.step

    def _measures(self) -> dict[str, float]:
        return {key: value for key, value in self.block.items() if is_measure(key)}

    def _is_training(self, step: int) -> bool:
        measures = self._measures()
        if not measures or step == self.trained_step:
            return False
        if not self.step_key:  # one row of figures may be settings, or an evaluation
            return self.trained_step is not None or self.last_measures not in ([], list(measures.values()))
        if all(map(is_evaluation, measures)):
            return self.reward_key in measures and self.step is not None and step > self.step
        return self.step_key in self.block or self.step_key != FIRST_NUMBER

    def peek(self) -> Record | None:
        if self.step is None and self.step_key not in self.block and self._holds_settings():
            return None
        metrics = {key: value for key, value in self.block.items() if key not in (BAR, FIRST_NUMBER, self.step_key)}
        if self.step_key not in self.block and self.reward_has_its_step and not self._has_lost_its_zero():
            metrics.pop(self.reward_key, None)  # a single sample's, or a summary
        if self.step_key and self.step_key not in self.block and self.reward_key not in metrics:
            own_step = whole(self.block.get(pick_step(self.block) or ""))
            if own_step is not None and any(map(is_measure, metrics)):
                return Record(own_step, metrics, self.line, trained=False)
        step = self._step_of_block()
        if step is None or not metrics or not (self._measures() or self.steps):
            return None
        return Record(step, metrics, self.line, trained=self._is_training(step))

    def _close(self) -> Record | None:
        if not self.block:
            return None
        record = self.peek()
        self.step = self._step_of_block()
        self.total = self.totals.get(self.step_key, self.total)
        if record and record.trained:
            self.trained_step = record.step
            self.steps += 1
        self.last_measures = list(self._measures().values()) or self.last_measures
        self.has_closed = True
        self.block = {}
        self.shapes = {}
        self.totals = {}
        return record
