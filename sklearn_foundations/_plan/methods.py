"""The names of the methods, as a fit records them."""

from enum import StrEnum


class Method(StrEnum):
    """A kernel SVM's plan is made of the first nine. The others are steps, or primal methods."""

    QP = "cvxopt"
    PLAIN_SMO = "plain SMO"
    SMO = "SMO on all variables"
    ON_FEATURES = "the linear SVM's plan"
    INTERIOR_POINT = "interior points on the features"
    FLOAT32_WORKING_SETS = "working sets in float32"
    TRANSFORMED_CHUNKS = "chunks and Gauss transforms"
    STORED_CHUNKS = "stored chunks in float32"
    WORKING_SETS = "working sets"
    COORDINATE_DESCENT = "coordinate descent"
    COPY = "a copy of the kernel matrix"
    REMOTE = "kernel values from other processes"
    SHRINKING = "shrinking"
    COLUMN_CACHE = "a cache of columns"
    ROWS_ON_DEMAND = "rows on demand"
    WHOLE_BLOCK = "whole blocks"
    SET_INTERIOR_POINT = "interior points on a working set"
    WARM_START = "a warm start"
    NEWTON_BY_COLUMNS = "Newton steps by the Hessian"
    NEWTON_BY_ROWS = "Newton steps by the rows' Gram matrix"
    NEWTON_BY_ITERATION = "Newton steps by conjugate gradients"
    LASSO_BY_COLUMNS = "proximal Newton steps by the columns"
    LASSO_BY_HESSIAN = "proximal Newton steps by the Hessian"
    TIGHTENING = "a lower tol, for a smaller gap"
