"""How a linear learner fits under a kernel: on exact features, or on the Gram matrix, and by which method."""

from sklearn_foundations._gram.forms import Form
from sklearn_foundations._plan.dual import is_worth_caching, plan_fit
from sklearn_foundations._plan.entries import choose_entries, costs_of
from sklearn_foundations._plan.plan import Plan, Settings, Sizes, Storage

#: Finding and fitting r features costs as much as working on the Gram matrix of this many times r rows.
ROWS_PER_FEATURE = 10
#: The Gram matrix of fewer rows is solved in less time than the Python of the features takes.
FEW_ROWS = 700
#: Features are worth finding up to the first rank. Where nothing else is stable, they go up to the second.
MOST_QUICK_FEATURES = 400
MOST_FEATURES = 2000
#: So many cost little on any number of rows.
FEW_FEATURES = 100
#: A penalty below this share of Σ weight · K(x, x) is lost in the rounding of a Gram matrix.
FAINT = 1e-10
#: Least squares factorises the Gram matrix of up to so many rows, in 275 MiB. It takes the second, in
#: 1.1 GiB, for its diagnostics, and where α is below this share of a typical weight · K(x, x).
MOST_QUICK_FACTOR_ROWS = 6000
MOST_FACTOR_ROWS = 12_000
SMALL_ALPHA = 1e-3
#: The penalty is chosen on so many rows, and is at least this share of their Σ weight · K(x, x).
ALPHA_ROWS = 2000
LEAST_ALPHA = 10.0 * FAINT
#: A preconditioner has at most this rank, and so many entries in its columns, which take 320 MiB.
MOST_LANDMARKS = 1200
MOST_LANDMARK_ENTRIES = 5 * 2**23
#: Its blocks take up to 4 KiB for each row.
MOST_BLOCK_ROWS = 256
LEAST_BLOCK_ROWS = 8
#: In multiply-adds for each entry of K: what all preconditioners may cost, which is some ten products with K.
PRECONDITIONER_COST = 300
#: About so many steps of Newton's method each make one.
NEWTON_STEPS = 8


def plan_gram(n_rows: int, settings: Settings, form: Form) -> Plan:
    """A learner that reads the matrix often stores it, if it fits and its entries are slow."""
    entries = choose_entries(form, settings.cache_bytes)
    costs = costs_of(form, entries)
    is_slow = costs.entry > 0.0 and (is_worth_caching(costs) or n_rows <= FEW_ROWS)
    is_wanted = costs.is_called_in_bulk or is_slow
    is_stored = is_wanted and 8 * n_rows**2 <= settings.cache_bytes
    storage = Storage.WHOLE if is_stored else Storage.NONE
    return plan_fit(form, Sizes(n_rows, n_rows), settings, entries, storage)


def most_quick_features(n_rows: int) -> int:
    """Return the greatest rank at which features beat the Gram matrix."""
    return min(n_rows // ROWS_PER_FEATURE, MOST_QUICK_FEATURES) if n_rows >= FEW_ROWS else 0


def is_factor_chosen(n_rows: int, relative_alpha: float, diagnostics: bool) -> bool:
    is_needed = diagnostics or relative_alpha < SMALL_ALPHA
    return n_rows <= (MOST_FACTOR_ROWS if is_needed else MOST_QUICK_FACTOR_ROWS)


def least_alpha(n_rows: int, trace: float) -> float:
    """Return the least automatic α, with which the fit is stable, and needs no large factor."""
    return LEAST_ALPHA * trace if n_rows <= MOST_QUICK_FACTOR_ROWS else 1.01 * SMALL_ALPHA * trace / n_rows


def preconditioner_sizes(n_rows: int, n_systems: int, is_remade: bool) -> tuple[int, int]:
    """Return its rank, and the rows of a block. It costs n · rank² for each system."""
    n_made = n_systems * (NEWTON_STEPS if is_remade else 1)
    balanced = int((PRECONDITIONER_COST * n_rows / n_made) ** 0.5)
    rank = max(min(balanced, n_rows, MOST_LANDMARKS, MOST_LANDMARK_ENTRIES // n_rows), 1)
    return rank, max(min(MOST_BLOCK_ROWS // n_systems, rank // 4), LEAST_BLOCK_ROWS)
