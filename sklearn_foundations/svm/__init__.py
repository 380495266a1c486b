"""Support vector machines."""

from sklearn_foundations.svm._certificate import Certificate
from sklearn_foundations.svm._classifier import KernelSVC
from sklearn_foundations.svm._search import KernelSVCCV

__all__ = ["Certificate", "KernelSVC", "KernelSVCCV"]
