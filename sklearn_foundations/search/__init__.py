"""Searches by cross-validation."""

from sklearn_foundations.search._kernel_svc_cv import KernelSVCCV
from sklearn_foundations.search._path_search_cv import PathSearchCV

__all__ = ["KernelSVCCV", "PathSearchCV"]
