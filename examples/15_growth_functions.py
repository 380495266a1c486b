"""A line can shatter three points but never four, and from that break point on, m(N) falls behind 2ᴺ."""

from itertools import product

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from sklearn_foundations import KernelSVC
from sklearn_foundations.plots import plot_growth
from sklearn_foundations.theory import Perceptrons, bounding_function

TRIANGLE = np.array([[-0.55, -0.45], [0.55, -0.45], [0.0, 0.55]])
IN_A_ROW = np.array([[-0.5, 0.0], [0.0, 0.0], [0.5, 0.0]])
SQUARE = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
COLOURS = {-1: "tab:blue", 1: "tab:orange"}
MARKERS = {-1: "o", 1: "s"}
SHADE = 0.15
perceptrons = Perceptrons(2)

print("A dichotomy is a labelling of some points that a hypothesis can give. Here the hypotheses are lines.")
print(f"They shatter a triangle, which is to give it all 8 labellings: {perceptrons.shatters(TRIANGLE)}")
print(f"They give only {len(perceptrons.dichotomies(IN_A_ROW))} to three points in a row.")
print(f"They give {len(perceptrons.dichotomies(SQUARE))} of 16 to a square. The two missing ones are XOR.")

print("\nThe growth function m(N) is the most dichotomies on any N points. Random points reach it.")
print("   N  counted   m(N)  B(N, 4)    2^N")
points = np.random.default_rng(0).normal(size=(10, 2))
counts = {n: len(perceptrons.dichotomies(points[:n])) for n in range(1, len(points) + 1)}
for n, counted in counts.items():
    print(f"{n:4}  {counted:7}  {perceptrons.growth(n):5}  {bounding_function(n, 4):7}  {2**n:5}")
break_point = min(n for n, counted in counts.items() if counted < 2**n)
print(f"The first break point is {break_point}, so the VC dimension is {break_point - 1}.")
print(f"The counts equal m(N): {all(counted == perceptrons.growth(n) for n, counted in counts.items())}")
is_bounded = all(counted <= bounding_function(n, break_point) for n, counted in counts.items())
print(f"They stay within Sauer's bound B(N, {break_point}), a polynomial in N: {is_bounded}")


def shade_sides(ax: Axes, X: np.ndarray, labels: tuple[int, ...]) -> None:
    """Shade the two sides of the line that gives the points these labels with the widest margin."""
    if len(set(labels)) == 1:
        ax.set_facecolor((COLOURS[labels[0]], SHADE))
        return
    svm = KernelSVC(kernel="linear", C=np.inf).fit(X, labels)
    x1, x2 = np.meshgrid([-1, 1], [-1, 1])
    scores = svm.coef_[0, 0] * x1 + svm.coef_[0, 1] * x2 + svm.intercept_[0]
    reach = np.abs(scores).max()
    ax.contourf(x1, x2, scores, levels=[-reach, 0, reach], colors=list(COLOURS.values()), alpha=SHADE)
    ax.contour(x1, x2, scores, levels=[0], colors="black", linewidths=1)


def draw_labelling(ax: Axes, X: np.ndarray, labels: tuple[int, ...]) -> None:
    if list(labels) in perceptrons.dichotomies(X).tolist():
        shade_sides(ax, X, labels)
    else:
        ax.text(0, 0, "no line", color="tab:red", ha="center", va="center")
        plt.setp(ax.spines.values(), color="tab:red", linewidth=2)
    for point, label in zip(X, labels, strict=True):
        ax.scatter(*point, color=COLOURS[label], marker=MARKERS[label])
    ax.set(xlim=(-1, 1), ylim=(-1, 1), xticks=[], yticks=[], aspect="equal")


figure = plt.figure(figsize=(13, 4.8), layout="constrained")
left, middle, right = figure.subfigures(1, 3, width_ratios=[2.2, 4, 4.6], wspace=0.05)
for part, X in ((left, TRIANGLE), (middle, SQUARE)):
    labellings = list(product([-1, 1], repeat=len(X)))
    part.suptitle(f"{len(X)} points: {len(perceptrons.dichotomies(X))} of {len(labellings)} labellings")
    for ax, labels in zip(part.subplots(4, len(labellings) // 4).flat, labellings, strict=True):
        draw_labelling(ax, X, labels)
right.suptitle("With a break point, a polynomial bounds m(N)")
plot_growth(ax=right.subplots())
plt.show()
