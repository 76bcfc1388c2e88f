"""The options of the search for a formula."""

from dataclasses import dataclass

from gpu_gp.operators.options import TreeOptions
from gpu_gp.options import choice, option


@dataclass(frozen=True)
class FormulaSettings(TreeOptions):
    noise: str | None = option(
        None,
        choice("auto", "constant", "proportional", "counts", "heavy-tailed"),
        "The kind of noise in a regression's target. Default: auto, unless a loss is given.",
    )

    def needs(self) -> dict[str, tuple[bool, str]]:
        return super().needs() | {"noise": (bool(self.noise), "it is a regression")}
