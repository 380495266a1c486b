"""A program that follows the manual keeps working: what a release's API reference showed is still there."""

import json
from pathlib import Path

import pytest

from tests.promises.signatures import breaks, parameters, public_signatures

RELEASES = sorted(Path(__file__).parent.glob("*.json"))
#: The changelog gives the upgrade step for each.
CHANGED = {
    f"sklearn_foundations.LeastSquares{kind}": ["changed the default of alpha"]
    for kind in ("Classifier", "Regressor")
}


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_every_name_and_parameter_that_a_release_documented_is_still_there(release):
    then, now = json.loads(release.read_text()), public_signatures()
    assert len(then) > 150
    assert then.keys() - now.keys() == set()
    assert {name: faults for name in then if (faults := breaks(then[name], now[name]))} == CHANGED


@pytest.mark.parametrize(
    ("changed", "faults"),
    [
        (lambda a, b=1, e=0, *, d=3, c=2, **more: None, []),
        (lambda a=0, b=1, c=2: None, []),
        (lambda a, b=1: None, ["lost c"]),
        (lambda a, *, b=1, c=2: None, ["moved b"]),
        (lambda a, e=0, b=1, *, c=2: None, ["moved b"]),
        (lambda a, b=1, *, c=3: None, ["changed the default of c"]),
        (lambda a, b=1, *, c=2, d: None, ["now requires d"]),
        (None, ["is called, or is no longer called"]),
    ],
)
def test_the_comparison_allows_growth_and_nothing_else(changed, faults):
    assert breaks(parameters(lambda a, b=1, *, c=2: None), parameters(changed)) == faults
