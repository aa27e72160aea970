"""A verl line of nothing but numbers takes a shorter way, which must end where the long one does."""

from hypothesis import given, settings
from hypothesis import strategies as st

from rlconsole.trainers.catalog import BUILT_IN
from rlconsole.trainers.parsing.facts import Facts
from rlconsole.trainers.parsing.state import ParseState
from rlconsole.trainers.verl.parser import _any_pairs, _plain_pairs

KEYS = st.sampled_from(["critic/score/mean", "actor/lr(1e-4)", "val-core/acc@1", "a:b", "two words", "-", ""])
NUMBERS = st.sampled_from(["0.5", "-1e-07", "nan", "inf", "3", "None", "", "0.5GB", "1 2", "[1, 2]"])
FORMS = st.sampled_from(["{}", "{}", "{}", "np.float64({})", "np.int64({})", "tensor({}, device='cuda:0')"])


@settings(max_examples=300)
@given(pairs=st.lists(st.tuples(KEYS, FORMS, NUMBERS), min_size=1, max_size=3))
def test_the_short_way_gives_the_same_metrics_or_none(pairs):
    text = " - ".join(f"{key}:{form.format(number)}" for key, form, number in pairs)
    assert repr(_plain_pairs(text)) in ("None", repr(_any_pairs(text)[0]))


def test_numpys_numbers_take_the_short_way():
    assert _plain_pairs("a:np.float64(0.5) - lr(1e-4):2 - c:np.int64(3)") == {"a": 0.5, "lr(1e-4)": 2, "c": 3}


def test_what_shares_a_line_with_a_step_is_still_seen():
    state = ParseState(Facts("verl"))
    text = (
        "Training Progress: 0% step:1 - critic/score/mean:0.5 - a:1\n"
        "step:2 - critic/score/mean:0.5 - a:1 slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00 ***\n"
    )
    assert [record.step for record in state.read([(0, text)], 0, BUILT_IN)] == [1, 2]
    assert (list(state.facts.stages), [problem.cause for problem in state.facts.problems]) == (
        ["rollouts"],
        ["cancelled"],
    )
