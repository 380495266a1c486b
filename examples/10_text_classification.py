"""From raw text to the words that mark each class, by a linear SVM on TF-IDF."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from sklearn_foundations import LinearSVMClassifier

TOPICS = {
    "cooking": "oven butter simmer flour garlic recipe knife sauce",
    "sailing": "mast anchor harbour tide rudder deck wind crew",
    "music": "chord violin tempo melody drum choir scale concert",
}
COMMON = "the a of we then with today good new time first long after before little home people week"
rng = np.random.default_rng(0)


def note_on(topic: str) -> str:
    """Return mostly common words, a few of the topic's, and one of any topic's."""
    sources = (COMMON, 10), (TOPICS[topic], 3), (" ".join(TOPICS.values()), 1)
    words = [word for source, count in sources for word in rng.choice(source.split(), count)]
    return " ".join(rng.permutation(words)).capitalize() + "."


labels = rng.choice(list(TOPICS), 900)
notes = [note_on(topic) for topic in labels]
print(f"A note on {labels[0]}: {notes[0]}")

coefs = {}
for penalty in ("l2", "l1"):
    model = make_pipeline(TfidfVectorizer(), LinearSVMClassifier(penalty=penalty, C=0.3))
    model.fit(notes[:600], labels[:600])
    vocabulary, svm = model[0].get_feature_names_out(), model[1]
    coefs[penalty] = svm.coef_
    print(f"\nPenalty {penalty}: test accuracy {model.score(notes[600:], labels[600:]):.2f}")
    print(f"  {np.count_nonzero(svm.coef_)} of {svm.coef_.size} weights are used")
    print(f"  the optimum lies between {svm.certificate_.dual:.3f} and {svm.certificate_.primal:.3f}")
    for topic, weights in zip(svm.classes_, svm.coef_, strict=True):
        print(f"  {topic}: {' '.join(vocabulary[np.argsort(-weights)[:5]])}")

figure, axes = plt.subplots(1, len(TOPICS), figsize=(11, 7), layout="constrained", sharex=True)
for ax, topic, by_l2, by_l1 in zip(axes, svm.classes_, coefs["l2"], coefs["l1"], strict=True):
    order = np.argsort(by_l2)
    ax.barh(vocabulary[order], by_l2[order], color="tab:blue", alpha=0.6, label="L2 penalty")
    ax.plot(by_l1[order], vocabulary[order], "o", color="tab:orange", markersize=4, label="L1 penalty")
    ax.axvline(0, color="black", linewidth=0.5)
    ax.set(title=topic, xlabel="weight", ymargin=0.01)
    ax.tick_params("y", labelsize="small")
axes[-1].legend(loc="lower right")
figure.suptitle("L2 gives every word a weight, and L1 keeps few besides the topic's own")
plt.show()
