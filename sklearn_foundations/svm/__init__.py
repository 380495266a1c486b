"""Support vector machines."""

from sklearn_foundations.svm._certificate import Certificate
from sklearn_foundations.svm._classifier import KernelSVC
from sklearn_foundations.svm._nu_classifier import KernelNuSVC
from sklearn_foundations.svm._one_class import KernelOneClassSVM
from sklearn_foundations.svm._regressors import KernelNuSVR, KernelSVR

__all__ = ["Certificate", "KernelNuSVC", "KernelNuSVR", "KernelOneClassSVM", "KernelSVC", "KernelSVR"]
