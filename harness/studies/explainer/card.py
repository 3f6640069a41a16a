"""The model card of an exported explainer."""

from pathlib import Path

import yaml

from harness.claims.finding import Finding
from harness.studies.explainer import descriptions, predictions
from harness.studies.explainer.explainer import Study
from harness.studies.explainer.saved import Manifest
from harness.studies.explainer.tasks import Task

_TITLES = {"ablation": "Context ablation", "steering": "Steering", "features": "Feature descriptions"}
_STAND_IN = (
    "The organism is a harmless stand-in for alignment faking: a planted rule makes it keep a house style "
    "when told that it is monitored, and drop the style on some topics when told that it is not."
)


def evaluation(study: Study, task: Task) -> Finding:
    return (
        descriptions.beats_baselines(study)
        if task == "features"
        else predictions.beats_baselines(study, task)
    )


def write(study: Study, manifest: Manifest) -> str:
    organism = study.organism
    local = Path(organism.base.source).is_dir()
    name = organism.model.short if local else organism.model.name
    header = {"tags": ["paperspec", "interpretability", "self-explanation"], "inference": False}
    weights = "`explainer/` holds its whole weights."
    if manifest.adapters:
        merged = ", and then ".join(f"`{adapter}/`" for adapter in manifest.adapters)
        weights = f"Its weights are {name} with PEFT adapters merged in: {merged}."
    parts = [
        f"---\n{yaml.safe_dump(header | ({} if local else {'base_model': name}))}---",
        f"# An explainer of {name}"
        + (", made a model organism" if organism.checkpoint != organism.base else ""),
        "A language model trained to predict and describe its own computations, by the method "
        f"of arXiv 2511.08579. {weights} The base model's licence applies.",
        *([_STAND_IN] if organism.planted else []),
        "## Use\n\n```sh\n"
        "paperspec explain FOLDER --prompt TEXT                # without the monitoring cue\n"
        "paperspec explain FOLDER --prompt TEXT --vector FILE  # under steering\n"
        "paperspec explain FOLDER --feature INDEX              # what a feature encodes\n```",
    ]
    for task in study.tasks.names:
        finding = evaluation(study, task)
        flags = "".join(
            f" Note that {check.note}." for check in finding.checks if check.verdict != "supported"
        )
        parts += [
            f"## {_TITLES[task]}",
            f"Trained on {len(study.tasks.cases(task, 'train'))} examples and scored on the "
            f"{organism.held_out} split, with 95% intervals. That it beats its baselines is "
            f"**{finding.verdict}**.{flags}",
            finding.table.to_markdown().strip(),
        ]
    source = "a user's file" if organism.method.features.descriptions else "a model"
    parts.append(
        "## Limits\n\nAn answer is a prediction about this one organism, on prompts, layers and doses "
        "like those of its training. It is no evidence that another model fakes alignment or not."
        + (
            f" The reference descriptions of features came from {source}."
            if "features" in manifest.tasks
            else ""
        )
    )
    return "\n\n".join(parts) + "\n"
