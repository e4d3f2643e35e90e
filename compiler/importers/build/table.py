"""A front end's table of translations, from which the documented list of operators is generated too."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeAlias, TypeVar

from crumbc.compiler.importers.build.builder import Builder
from crumbc.compiler.importers.build.values import Tensor, Unsupported, Value
from crumbc.compiler.numerics.window import Shape

LayerT = TypeVar("LayerT")
Translation: TypeAlias = Callable[[Builder, LayerT], Value | Sequence[Value]]


def every_output(outputs: Sequence[Value | None]) -> list[Value]:
    """The outputs of a loop's body or another subgraph."""
    if any(value is None for value in outputs):
        raise ValueError("a layer inside it is refused")
    return [value for value in outputs if value is not None]


class Table(Generic[LayerT]):
    def __init__(self) -> None:
        self.translations: dict[str, Translation[LayerT]] = {}
        self.topics: dict[str, str] = {}

    def section(self, topic: str, translations: dict[str, Translation[LayerT]]) -> None:
        """Adds operators under a heading of the documented table. A key may hold several, between spaces."""
        for kinds, translation in translations.items():
            for kind in kinds.split():
                assert kind not in self.translations, f"{kind} is translated twice"
                self.translations[kind], self.topics[kind] = translation, topic

    def translate(
        self,
        b: Builder,
        name: str,
        kind: str,
        layer: LayerT,
        inputs: Sequence[Value | None],
        shapes: Callable[[], Sequence[Shape | None]],
        verify: Callable[[Sequence[Value]], None] = lambda outputs: None,
    ) -> list[Value | None]:
        """The layer's outputs. If it is refused, stand-ins of the `shapes` that the file declares, or of its
        input's, let the layers after it be judged as well."""

        def run() -> list[Value]:
            if kind not in self.translations:
                raise Unsupported("")
            result = self.translations[kind](b, layer)
            outputs = list(result) if isinstance(result, Sequence) else [result]
            verify(outputs)
            return outputs

        outputs = b.translate(name, kind, inputs, run)
        if outputs is not None:
            return list(outputs)
        tensors = [value for value in inputs if isinstance(value, Tensor)]
        return [
            b.stand_in(tensors[0].shape if shape is None else shape) if tensors else None
            for shape in shapes()
        ]
