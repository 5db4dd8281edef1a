"""Agreement, finding by finding."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from lesionscore.review.choosing import fair_sample
from lesionscore.review.decisions import decision_on
from lesionscore.review.outlines import Outline
from lesionscore.review.records import Answer, Finding, Item, Lesion
from lesionscore.study.disputes import Dispute

LESION = Lesion(
    id="1", geometry="point", outline=Outline.ball([0], 10, 3), labels={"signs": ["Cavity"]}
)
OUTLINES = st.sampled_from([Outline.ball([x], size, 3) for x in (0, 1) for size in (5, 6, 7, 20)])
VALUES = st.fixed_dictionaries(
    {},
    optional={
        "density": st.sampled_from(["Solid", "Calcified", "GroundGlass"]),
        "signs": st.lists(st.sampled_from(["HaloSign", "Lobulation"]), unique=True).map(sorted),
    },
)
SEEN = st.builds(Finding, st.just(True), OUTLINES, st.just(False), VALUES, st.just(False))
ANY = SEEN | st.just(Finding(exists=False))


def decided(findings, lesion=None):
    answers = [
        Answer(id=at, reviewer=str(at), finding=each, queue=1, given_at=1, is_third=at > 2)
        for at, each in enumerate(findings, 1)
    ]
    item = Item(number=1, case_id="a", lesion_id=lesion and "1", outline=LESION.outline)
    item.lesions, item.history = [LESION], answers
    return decision_on(item).finding


@given(SEEN, SEEN, ANY, st.sampled_from([None, LESION]))
def test_what_two_have_seen_stays_and_no_outline_is_averaged(first, second, third, lesion):
    assert decided([first], lesion) is None
    finding = decided([first, second, third], lesion)
    assert finding.exists
    assert finding.outline in (first.outline, second.outline, third.outline, None)
    for name in first.values.keys() & second.values.keys():
        if first.values[name] == second.values[name]:
            assert finding.values.get(name, []) == first.values[name]


@given(ANY, ANY)
def test_two_who_say_the_same_need_no_third(finding, third):
    both = decided([finding, finding], LESION)
    assert both == finding == decided([finding, finding, third], LESION)


def test_a_third_decides_only_the_features_in_dispute():
    signs = ["Cavity", "HaloSign"], ["Cavity", "HaloSign", "Lobulation"], ["Lobulation"]
    findings = [Finding(True, values={"signs": each}) for each in signs]
    assert decided(findings[:2], LESION) is None
    assert decided(findings, LESION).values == {"signs": signs[1]}


def test_a_capped_queue_is_a_fair_sample():
    doubtful = [Dispute(f"case{number:02}", "1") for number in range(20)]
    taken = Counter(each.case_id for _ in range(2000) for each in fair_sample(doubtful, 5))
    assert len(taken) == 20 and 380 < min(taken.values()) <= max(taken.values()) < 620
