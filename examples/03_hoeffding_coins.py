"""Hoeffding's bound holds for a coin picked beforehand, and fails for the one picked for its result.

A coin is a hypothesis, a flip is a row, and the share of heads is E_in. Every coin is fair: E_out = 1/2.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_foundations.theory import hoeffding_bound

N_FLIPS, N_COINS, N_TRIALS = 50, 100, 10_000
heads = np.random.default_rng(0).binomial(N_FLIPS, 0.5, size=(N_TRIALS, N_COINS))
picks = {"first coin": heads[:, 0], "coin with fewest heads": heads.min(axis=1)}

epsilons = np.arange(0.01, 0.34, 0.02)
chances = {
    name: [np.mean(np.abs(count / N_FLIPS - 0.5) > epsilon) for epsilon in epsilons]
    for name, count in picks.items()
}
bounds = {
    "Hoeffding": [hoeffding_bound(N_FLIPS, epsilon) for epsilon in epsilons],
    "union bound": [hoeffding_bound(N_FLIPS, epsilon, n_hypotheses=N_COINS) for epsilon in epsilons],
}
print(f"{N_COINS} coins are flipped {N_FLIPS} times each, in {N_TRIALS:,} trials.")
for name, chance in chances.items():
    for bound_name, bound in bounds.items():
        print(f"  The {name} obeys {bound_name}: {np.all(np.less_equal(chance, bound))}")

_, ax = plt.subplots(layout="constrained")
for (name, chance), (bound_name, bound) in zip(chances.items(), bounds.items(), strict=True):
    (line,) = ax.plot(epsilons, chance, "o", label=name)
    ax.plot(epsilons, bound, color=line.get_color(), label=bound_name)
ax.set(xlabel="ε", ylabel="P[|E_in − E_out| > ε]", yscale="log", ylim=(5e-5, 3))
ax.set_title("The luckiest coin breaks Hoeffding's bound")
ax.legend()
plt.show()
