"""PMML 4.x: a `Scorecard` or a `RegressionModel`."""

from dataclasses import dataclass

from core.errors import InputError
from core.features.feature import Feature
from core.features.schema import Schema
from core.models.formats.builder import GraphBuilder, Number
from core.models.formats.file import ModelFile, check_size
from core.models.formats.matching import match_by_name
from core.models.formats.piecewise import input_value
from core.models.formats.pmml.document import Document, read_document
from core.models.formats.pmml.expressions import Evaluator
from core.models.formats.pmml.inputs import describe
from core.models.formats.pmml.output import Adjustment, add_adjustment, find_adjustment
from core.models.formats.pmml.regression import add_regression, class_labels
from core.models.formats.pmml.scorecard import add_scorecard


@dataclass(kw_only=True)
class PMMLFile(ModelFile):
    document: Document
    adjustment: Adjustment | None

    def _add_scores(self, graph: GraphBuilder) -> str:
        names = [field.name for field in self.fields]
        sources = zip(match_by_name(names, graph.schema, allow_unused=True), self.fields, strict=True)
        inputs = {field.name: input_value(graph, source, field) for source, field in sources}
        scores = _add_model(Evaluator(self.document, graph, inputs))
        if self.adjustment:
            return add_adjustment(graph, self.document, self.classes, self.adjustment, scores)
        return scores


def parse(content: bytes) -> PMMLFile:
    document = read_document(content)
    names = list(document.inputs)
    check_size(len(names), len(document.model.findall("RegressionTable")))
    # A trial with a plain number for every input finds what is not supported, and how each input is used.
    graph = GraphBuilder(Schema([Feature(name, min=0, max=1) for name in names]))
    trial = Evaluator(document, graph, {name: Number(column) for column, name in enumerate(names)})
    _add_model(trial)
    classes = () if document.model.tag == "Scorecard" else class_labels(document.model)
    try:
        adjustment, fault = find_adjustment(document, classes), None
    except InputError as error:
        adjustment, fault = None, error
    return PMMLFile(
        format="pmml",
        fields=[describe(document.inputs[name], trial.uses[name]) for name in names if name in trial.uses],
        classes=classes,
        adjustment=adjustment,
        fault=fault,
        document=document,
    )


def _add_model(evaluator: Evaluator) -> str:
    return (add_scorecard if evaluator.document.model.tag == "Scorecard" else add_regression)(evaluator)
