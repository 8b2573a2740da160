import subprocess
import sys

import pytest

from tests.training.task import recipe_with
from tsuyaku_training.commands import RECIPE_HELP
from tsuyaku_training.errors import RecipeError
from tsuyaku_training.loop.optimizer import learning_rate, paper_rate
from tsuyaku_training.recipes.files import BUILT_IN_RECIPES, load_recipe
from tsuyaku_training.recipes.settings import OptimizerSettings, Recipe


@pytest.mark.parametrize("name", BUILT_IN_RECIPES)
def test_each_built_in_recipe_loads_and_is_named_in_the_help(name):
    assert load_recipe(name).training.steps > 0
    assert name in RECIPE_HELP


def test_the_defaults_are_the_base_recipe():
    assert Recipe().model_dump() == load_recipe("base").model_dump()


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("training.step=1", "unknown key training.step: did you mean training.steps"),
        ("training.learning_rate=1", "did you mean optimizer.learning_rate"),
        ("architecture.dropout=0.1", "did you mean training.dropout"),
        ("optimiser.betas=1", "did you mean optimizer"),
        ("training.steps=0", "training.steps: Input should be greater than 0"),
        ("optimizer.learning_rate=nan", "optimizer.learning_rate"),
        ("architecture.heads=7", "7 heads do not divide"),
        ("architecture.source_vocabulary_size=9", "vocabulary.size"),
        ("initial_model=other", "such as fine-tune"),
        ("data=3", "data: Input should be"),
        ("steps", "section.key=value"),
    ],
)
def test_a_mistake_is_named(assignment, message):
    with pytest.raises(RecipeError, match=message):
        recipe_with("tiny", assignment)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[training", "not valid TOML"),
        ('based_on = "mine.toml"', "based on itself"),
        ('based_on = "huge"', "neither a file nor a built-in recipe .*base, big"),
    ],
)
def test_a_broken_file_is_named(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(RecipeError, match=message):
        load_recipe(tmp_path / "mine.toml")


def test_a_file_builds_on_its_base_and_finds_its_data_beside_itself(recipe_file):
    recipe = recipe_with(recipe_file, "training.steps=7", "optimizer.schedule=inverse_sqrt")
    assert recipe.data.train == (recipe_file.with_name("train.tsv"),)
    assert (recipe.optimizer.algorithm, recipe.optimizer.warmup_steps) == ("muon", 5)
    assert (recipe.training.steps, recipe.optimizer.schedule) == (7, "inverse_sqrt")


def test_schedules():
    for step in (1, 4000, 9000):
        rate = learning_rate(OptimizerSettings(), step, 10_000, 512)
        assert rate == pytest.approx(paper_rate(step, 512, 4000))
    linear = OptimizerSettings(
        schedule="linear", learning_rate=2, warmup_steps=10, decay_fraction=0.5
    )
    rates = [learning_rate(linear, step, 100, 512) for step in (5, 10, 51, 76, 100)]
    assert rates == pytest.approx([1, 2, 2, 1, 0.04])


def test_without_torch_the_command_says_what_to_install(tmp_path):
    code = "import sys; sys.modules['torch'] = None; from tsuyaku.cli.main import main; main()"
    command = [sys.executable, "-c", code, "train", "tiny", "--output", tmp_path]
    error = subprocess.run(command, capture_output=True, text=True).stderr
    assert error == "error: training needs PyTorch: pip install '.[train]'\n"
