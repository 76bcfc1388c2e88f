"""Program text, which reads back as the same model."""

from gpu_gp.models.model import Model


def render(model: Model) -> list[str]:
    return [model.program]
