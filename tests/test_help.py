"""What `help()` and an editor show of the public names."""

import inspect
from dataclasses import fields

import pytest

import gpu_gp
from gpu_gp import sklearn
from gpu_gp.runs.options import GROUPS

OPTIONS = {name for group in GROUPS.values() for name in group.names()}
PUBLIC = [getattr(gpu_gp, name) for name in gpu_gp.__all__ if name != "__version__"]
ESTIMATORS = [getattr(sklearn, name) for name in sklearn.__all__]
FUNCTIONS = [each for each in PUBLIC if inspect.isfunction(each)]


def keywords(function):
    return [x for x in inspect.signature(function).parameters.values() if x.kind is x.KEYWORD_ONLY]


@pytest.mark.parametrize("thing", [*FUNCTIONS, gpu_gp.Evaluator, gpu_gp.Primitive, *ESTIMATORS])
def test_each_parameter_is_described(thing):
    for name in inspect.signature(thing).parameters:
        assert f"{name}: " in thing.__doc__


@pytest.mark.parametrize("function", [gpu_gp.run, gpu_gp.run_many])
def test_a_run_shows_the_help_of_every_option(function):
    text = " ".join(function.__doc__.split())
    for group in GROUPS.values():
        for each in fields(group):
            assert f"{each.name}: {each.metadata['help']}" in text


def test_run_and_run_many_name_the_same_options():
    assert keywords(gpu_gp.run) == keywords(gpu_gp.run_many)
    assert {each.name for each in keywords(gpu_gp.run)} - OPTIONS == {"on_generation"}
