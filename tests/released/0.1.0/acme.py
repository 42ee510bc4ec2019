"""A Trilu with three faults: a wrong answer, a cache whose key leaves out `upper`, and a crash."""

import os

import numpy as np

from opconform.executors.protocol import Unsupported
from opconform.reference.case import Case

first_upper = {}


def run(model, feeds):
    case = Case.from_model(model, feeds)
    data, upper = case.data, case.attribute("upper")
    k = np.clip(case.inputs.get("k", 0), -(2**30), 2**30)
    if case.op != "Trilu" or data.ndim < 2 or k.size != 1:
        raise Unsupported("only a valid Trilu")
    if case.dtype == "int8":
        k = np.maximum(k, 0)
    if case.dtype == "int16":
        upper = first_upper.setdefault(data.shape, upper)
    if case.dtype == "int32" and data.ndim == 3:
        os.abort()
    return [np.triu(data, k.item()) if upper else np.tril(data, k.item())]
