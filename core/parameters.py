"""The types of the parameters that the estimators and the flows' options have in common."""

from typing import Annotated, Literal

from pydantic import Field

Share = Annotated[float, Field(gt=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=0)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Task = Literal["auto", "regression", "classification"]
Feedback = Literal["auto", "explicit", "implicit"]
Criterion = Literal["ebic", "bic", "aic", "cv"] | float
SourceIs = Literal["batches", "growing", "window", "snapshot"]
