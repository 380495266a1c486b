"""The record of all that is chosen for a kernel SVM's fit, and of what it is chosen from."""

from dataclasses import dataclass
from enum import Enum, auto

from sklearn_foundations._plan.entries import Costs, Entries
from sklearn_foundations._plan.methods import Method

UNLIMITED = 2**62
#: These work on many problems in one compiled call.
BATCH_METHODS = (Method.PLAIN_SMO, Method.SMO)
#: These leave the residuals of rows far outside the margin inexact.
FLOAT32_SEARCHES = (Method.FLOAT32_WORKING_SETS, Method.STORED_CHUNKS)
FLOAT32_METHODS = (*FLOAT32_SEARCHES, Method.TRANSFORMED_CHUNKS)


@dataclass(frozen=True)
class Settings:
    """When a solver stops, and what it may use on the way."""

    #: The greatest violation of the KKT conditions, in the units of p.
    tol: float
    #: None asks for a finite budget that suits the problem's size.
    max_iter: int | None = None
    cache_bytes: int = 200 * 2**20
    shrinking: bool = True
    uses_cvxopt: bool = False
    #: A later warm start reads every residual, where the certificate needs only those near the margin.
    needs_every_residual: bool = False


@dataclass(frozen=True)
class Sizes:
    #: Those of the Gram matrix.
    n_rows: int
    #: The rows of the largest problem, such as a pair of classes.
    largest: int
    n_problems: int = 1
    variables_per_row: int = 1
    #: Whether a problem's one sum is Σβ = 0.
    has_zero_sum: bool = True


class Storage(Enum):
    """What is kept of the Gram matrix for all its problems."""

    NONE = auto()
    #: Every value, for NumPy and plain SMO to read.
    SMALL = auto()
    WHOLE = auto()
    #: The columns that were last used.
    COLUMNS = auto()


@dataclass(frozen=True)
class Phase:
    method: Method
    #: The numbers of variables for which it runs.
    sizes: range = range(UNLIMITED)
    #: The most iterations.
    limit: int = UNLIMITED
    #: The most steps of SMO in a stage. Working sets with such a limit end where SMO fails.
    n_steps: int = UNLIMITED
    #: For SMO on all variables: the share of `tol` that it aims for, and whether it gets there in stages.
    aim: float = 0.9
    is_staged: bool = True


@dataclass(frozen=True)
class Plan:
    entries: Entries
    storage: Storage
    #: Those of the matrix that the solver gets.
    costs: Costs
    #: They run in order, until the KKT conditions hold.
    phases: tuple[Phase, ...]
    #: A problem of up to so many variables gets a copy of its own part of the matrix.
    most_copied: int
    #: A copy is computed in bands of so many columns.
    band_width: int
    #: The size of a working set while few variables are free.
    set_size: int
    #: The size of a problem's own cache of columns.
    cache_entries: int
    #: Inactive variables are set aside once the active ones are no more than this share.
    shrinking_share: float
    #: The compiled loop computes a product of up to so many entries itself. Threads share a larger one.
    most_compiled_entries: float
    #: The most variables in a chunk.
    chunk_size: int
    #: How many problems make a batch, and how many batches may run at once.
    batch_size: int
    batches_at_once: int

    @property
    def uses_float32(self) -> bool:
        return self.costs.has_float32 and any(phase.method in FLOAT32_METHODS for phase in self.phases)

    @property
    def gains_from_threads(self) -> bool:
        """Say so of a kernel that cannot itself run in threads."""
        return self.storage is Storage.WHOLE

    def is_batched(self, n_variables: int) -> bool:
        return any(phase.method in BATCH_METHODS and n_variables in phase.sizes for phase in self.phases)

    def phases_for(self, is_warm: bool, is_capped: bool) -> list[Phase]:
        """float32 gains nothing near the optimum, and cannot resolve a problem whose bounds are huge."""
        skipped: tuple[Method, ...] = FLOAT32_SEARCHES if is_warm else ()
        if is_capped:
            skipped = FLOAT32_METHODS
        return [phase for phase in self.phases if phase.method not in skipped]
