"""The several names of one model on the Hugging Face hub."""

# The hub moved its oldest models under these owners; bert-score knows them by the bare name.
_OWNERS = {
    "albert": "albert",
    "bert": "google-bert",
    "distilbert": "distilbert",
    "distilroberta": "distilbert",
    "roberta": "FacebookAI",
    "t5": "google-t5",
    "xlm": "FacebookAI",
    "xlnet": "xlnet",
}


def short_name(model: str) -> str:
    """`FacebookAI/roberta-base` and `roberta-base` are one model."""
    owner, _, name = model.rpartition("/")
    return name if owner.lower() == _OWNERS.get(name.split("-")[0], "").lower() else model


def hub_names(model: str) -> list[str]:
    """The names under which the hub, or a cache filled by another tool, may hold a model."""
    name = short_name(model)
    owner = _OWNERS.get(name.split("-")[0])
    return [f"{owner}/{name}", name] if owner and "/" not in name else [name]
