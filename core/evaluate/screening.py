"""The checks that a kind of model adds to the gate's."""

from ..validation import Contract, Outcome
from ..validation.entities import check_entities
from .recipe import Circumstances, Recipe


def screen(outcome: Outcome, contract: Contract, recipe: Recipe, circumstances: Circumstances) -> Outcome:
    outcome = check_entities(outcome, contract, recipe.entities)
    recipe.prepare(outcome.frame, circumstances)
    outcome = outcome.refusing(recipe.unusable(outcome.frame), recipe.least_usable)
    return outcome.allowing_constant(recipe.may_be_constant)
