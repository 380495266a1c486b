"""A kernel lets an SVM learn from strings. Not every similarity is a kernel."""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_foundations import KernelSVC
from sklearn_foundations.kernels import Normalized, Pointwise, Spectrum, check_mercer
from sklearn_foundations.plots import SpectrumDisplay

MOTIF = "GATTACA"
rng = np.random.default_rng(0)


def random_dna(has_motif: bool, length: int = 30) -> str:
    letters = "".join(rng.choice(list("ACGT"), length))
    start = rng.integers(length - len(MOTIF))
    return letters[:start] + MOTIF + letters[start + len(MOTIF) :] if has_motif else letters


y = np.arange(600) % 2
strands = [random_dna(has_motif) for has_motif in y]
print(f"Half of the strands hide {MOTIF} somewhere, as in {strands[1]}.")
print("The spectrum kernel counts the substrings of length k that two strands share.")
for k in (1, 2, 3, 5):
    svm = KernelSVC(kernel=Normalized(Spectrum(k=k)), C=10).fit(strands[:300], y[:300])
    print(f"  k = {k}: test accuracy {svm.score(strands[300:], y[300:]):.2f}")


def share_a_triple(a: str, b: str) -> bool:
    return any(a[start : start + 3] in b for start in range(len(a) - 2))


some = [strand[:6] for strand in strands[:60]]
kernels = {
    "How many triples two strands share": Spectrum(k=3),
    "Whether they share any": Pointwise(share_a_triple),
}
_, axes = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
for ax, (name, kernel) in zip(axes, kernels.items(), strict=True):
    print(f"\n{name}:\n  {check_mercer(kernel, some)}")
    SpectrumDisplay.from_kernel(kernel, some, ax=ax)
    ax.set_title(name)
plt.show()
