"""The model builder's commands. Only these import engines/, and torch with it."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from appliance.cli.adapting import adapt, harvest
from appliance.cli.options import (
    PATH,
    device_option,
    json_option,
    needing_train_extra,
    print_json,
    with_settings,
)
from appliance.cli.scoring import score

if TYPE_CHECKING:
    from appliance.settings.model import Settings
    from engines.pack_builder import PackBuilder
    from engines.training.branches import Branch

_data_option = click.option(
    "--data", type=PATH, envvar="GASTROWATCH_DATA", default="../shared/data", show_default=True,
    show_envvar=True, help="The folder that holds the data sets.",
)  # fmt: skip
_hold_out_option = click.option(
    "--hold-out", type=click.IntRange(1, 4), help="Leave out this fold, and score on it."
)
_prevalence_option = click.option(
    "--prevalence", type=click.FloatRange(0, 1, min_open=True, max_open=True), default=0.1,
    show_default=True, help="For PPV, NPV and accuracy.",
)  # fmt: skip


def _with_builder(command: Callable[..., None]) -> Callable[..., None]:
    @click.argument("recipe")
    @_data_option
    @click.option("--run", type=PATH, help="The run's folder.  [default: runs/NAME]")
    @click.option(
        "--hold-out", type=click.IntRange(1, 4), multiple=True,
        help="Leave out this fold, and score on it; may be repeated.",
    )  # fmt: skip
    @wraps(command)
    def open_builder(
        recipe: str, data: Path, run: Path | None, hold_out: tuple[int, ...], **rest: Any
    ) -> None:
        from engines.data.recipe import find_recipe, read_recipe

        path = find_recipe(recipe)
        plan = read_recipe(path)
        with needing_train_extra():
            from engines.pack_builder import PackBuilder
        folds = tuple(sorted(set(hold_out)))
        folder = run or Path("runs", plan.name + "".join(f"-fold{fold}" for fold in folds))
        command(PackBuilder(plan, path.parent, data, folder, folds), **rest)

    return open_builder


@click.group()
def engines() -> None:
    """Make, measure and install packs. RECIPE is a TOML file, or the name of one of ours."""


for _command in (score, harvest, adapt):
    engines.add_command(_command)


@engines.command()
@click.argument("recipe")
@_data_option
@click.option(
    "--sheets", type=PATH, default="sheets", show_default=True,
    help="The folder for the contact sheets.",
)  # fmt: skip
@json_option
def inspect(recipe: str, data: Path, sheets: Path, as_json: bool) -> None:
    """Say what each set of a recipe holds, or what a folder for `adapt` does. It trains nothing."""
    from appliance.cli.inspection import print_inspection

    with needing_train_extra():
        from engines.adapting.labelled import read_labelled
        from engines.data.catalogue import catalogue
        from engines.data.inspection import inspect as inspect_sets
        from engines.data.recipe import find_recipe, read_recipe
    if Path(recipe).is_dir() and not Path(recipe, "manifest.json").exists():
        examples = read_labelled(Path(recipe), (), {}).examples
    else:
        path = find_recipe(recipe)
        examples = catalogue(read_recipe(path), path.parent, data)
    (print_json if as_json else print_inspection)(inspect_sets(examples, sheets))


@engines.command()
@click.option("--only", type=click.Choice(["scene", "lesions"]), help="Train just this branch.")
@device_option
@_with_builder
def train(builder: PackBuilder, only: Branch | None, device: str) -> None:
    """Train a recipe's network, carrying on from where it last stopped."""
    builder.train(device, only)
    click.echo(f"Trained in {builder.folder}")


@engines.command()
@_with_builder
def quantize(builder: PackBuilder) -> None:
    """Make a trained run's pack: INT8, FP16 and golden outputs."""
    builder.quantize()
    click.echo(f"Pack, with every output off until evaluated: {builder.pack_folder}")
    _say_if_ungraded(builder)


@engines.command()
@_prevalence_option
@_with_builder
def evaluate(builder: PackBuilder, prevalence: float) -> None:
    """Score a run's pack on held-out frames, and write its evidence, card and plots."""
    _evaluate(builder, prevalence)


@engines.command()
@device_option
@_prevalence_option
@_with_builder
def build(builder: PackBuilder, device: str, prevalence: float) -> None:
    """Train, quantize and evaluate."""
    from appliance.system.onnx_runtime import onnx_runtime

    onnx_runtime()  # now, and not after hours of training
    builder.train(device)
    builder.quantize()
    _evaluate(builder, prevalence)


@engines.command()
@click.option("--out", type=PATH, required=True, help="The folder for the videos and their labels.")
@click.option("--exams", type=click.IntRange(1, 200), default=15, show_default=True)
@_with_builder
def film(builder: PackBuilder, out: Path, exams: int) -> None:
    """Film a recipe's held-out stills as exams with a region skipped, for `engines score`."""
    from engines.evaluation.filmed_exams import plan_exams, write_exams

    write_exams(plan_exams(builder.held_out, exams), out)
    click.echo(f"Filmed stills, with their labels: {out}")


@engines.command()
@_with_builder
def ablate(builder: PackBuilder) -> None:
    """Compare single frames, smoothing and attention on a run's held-out videos."""
    click.echo(builder.ablate())


@engines.command()
@click.argument("recipe")
@_data_option
@click.option("--run", type=PATH, help="The run's folder.  [default: runs/task-NAME]")
@click.option("--five-fold", is_flag=True, help="Score every fold in turn, and make no pack.")
@device_option
@_prevalence_option
@with_settings
def task(
    settings: Settings,
    recipe: str,
    data: Path,
    run: Path | None,
    five_fold: bool,
    device: str,
    prevalence: float,
) -> None:
    """Train and grade a characterisation task, and add it to a copy of the active pack."""
    from appliance.inference.pack import load_pack
    from appliance.settings.documents import checked, read_toml
    from engines.data.recipe import find_recipe
    from engines.tasks.recipe import TASK_RECIPES, TaskRecipe

    path = find_recipe(recipe, TASK_RECIPES)
    plan = checked(TaskRecipe, read_toml(path), path, "characterisation.md")
    with needing_train_extra():
        from engines.tasks.builder import TaskBuilder
    builder = TaskBuilder(plan, data, run or Path("runs", f"task-{plan.name}"), device)
    if five_fold:
        click.echo(builder.cross_validate(prevalence))
    else:
        click.echo(builder.build(load_pack(settings.pack), prevalence))
        click.echo(f"Pack with this task: {builder.pack_folder}")


@engines.command()
@click.argument("recipe")
@_data_option
@click.option("--run", type=PATH, help="The run's folder.  [default: runs/NAME]")
@_hold_out_option
@click.option("--ablate", is_flag=True, help="Take out each part in turn, and make no pack.")
@device_option
@_prevalence_option
def slides(
    recipe: str,
    data: Path,
    run: Path | None,
    hold_out: int | None,
    ablate: bool,
    device: str,
    prevalence: float,
) -> None:
    """Train, quantize and evaluate a slide pack."""
    from appliance.settings.documents import checked, read_toml
    from engines.data.recipe import find_recipe
    from engines.slides.recipe import SLIDE_RECIPES, SlideRecipe

    path = find_recipe(recipe, SLIDE_RECIPES)
    plan = checked(SlideRecipe, read_toml(path), path, "slides.md")
    with needing_train_extra():
        from engines.slides.builder import SlidePackBuilder
    folder = run or Path("runs", plan.name + (f"-fold{hold_out}" if hold_out else ""))
    builder = SlidePackBuilder(plan, data, folder, hold_out, device)
    if ablate:
        click.echo(builder.ablate())
    else:
        click.echo(builder.build(prevalence))
        click.echo(f"Pack and model card: {builder.pack_folder}")


@engines.command()
@_data_option
@click.option("--exams", type=click.IntRange(5, 2000), default=500, show_default=True)
@click.option("--plot", "picture", type=PATH, help="Draw the trade-off curves in this PNG.")
def tracking(data: Path, exams: int, picture: Path | None) -> None:
    """Compare site trackers on SIMULATED exams made of a real classifier's errors."""
    from appliance.settings.reading import load_settings

    with needing_train_extra():
        from engines.tracking.comparison import compare, plot, report
    comparison = compare(data, exams)
    click.echo(report(comparison, load_settings().exam))
    if picture:
        plot(comparison, picture)


@engines.command()
@click.argument("folder")
@click.option("--force", is_flag=True, help="Even if it is worse than the active one.")
@with_settings
def install(settings: Settings, folder: str, force: bool) -> None:
    """Verify a pack and make it the active one. `previous` or `starter` goes back."""
    from appliance.inference.installing import install_pack, return_to_previous, return_to_starter

    # A folder of that name is still installed as before.
    ways_back = {"starter": return_to_starter, "previous": return_to_previous}
    if folder in ways_back and not Path(folder, "manifest.json").exists():
        pack = ways_back[folder](settings)
    else:
        pack = install_pack(Path(folder), settings, force)
    grades = ", ".join(f"{output} {grade}" for output, grade in pack.manifest.grades.items())
    click.echo(f"{pack.title} is active from the next start: {grades}")


@engines.command()
@click.argument("clip", type=PATH)
def phantom(clip: Path) -> None:
    """Render the SIMULATED exam to CLIP, with its ground truth beside it."""
    with needing_train_extra():
        from engines.phantom.film import film as film_phantom
    film_phantom(clip)


@engines.command("text-finder")
@click.argument("graph", type=PATH)
@_data_option
@click.option("--steps", type=click.IntRange(1), default=7000, show_default=True)
def text_finder(graph: Path, data: Path, steps: int) -> None:
    """Train the network that finds text over a picture, and write it to GRAPH."""
    with needing_train_extra():
        from engines.text_finder.training import backgrounds, text_finder_graph, train_text_finder
    graph.write_bytes(text_finder_graph(train_text_finder(backgrounds(data), steps)))


def _say_if_ungraded(builder: PackBuilder) -> None:
    if reason := builder.why_ungraded:
        click.echo(
            f"It can earn no grade, and is only for `analyse` and `score --ungraded`: {reason}"
        )


def _evaluate(builder: PackBuilder, prevalence: float) -> None:
    from rich.console import Console
    from rich.markdown import Markdown

    from engines.evaluation.card import figures_table

    Console().print(Markdown(figures_table(builder.evaluate(prevalence))))
    _say_if_ungraded(builder)
    click.echo(f"Pack and model card: {builder.pack_folder}")
