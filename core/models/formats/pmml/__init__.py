"""Read a PMML 4.x document with a `Scorecard`, a `RegressionModel` or a `GeneralRegressionModel`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from core.errors import InputError
from core.features.feature import Feature, Level
from core.features.schema import Schema
from core.models.formats.builder import GraphBuilder, Number
from core.models.formats.fields import Field
from core.models.formats.file import ModelFile, check_size
from core.models.formats.matching import match_by_name
from core.models.formats.piecewise import input_value
from core.models.formats.pmml.document import Document, read_document
from core.models.formats.pmml.expressions import Interpreter
from core.models.formats.pmml.general_regression import with_regression_tables
from core.models.formats.pmml.inputs import declared, describe
from core.models.formats.pmml.output import (
    Outputs,
    add_output,
    fault_as_probability,
    find_outputs,
    log_odds_scale,
)
from core.models.formats.pmml.regression import add_regression, add_scaled_log_odds, class_labels, is_logistic
from core.models.formats.pmml.scorecard import add_scorecard


@dataclass(kw_only=True)
class PMMLFile(ModelFile):
    document: Document
    outputs: Outputs
    # The classes of the model itself. Where its `Output` makes points of them, the file has no `classes`.
    model_classes: Sequence[str]
    # The inputs whose levels the file does not list, and which it spells anew before it compares them.
    respelled: Collection[str]

    def with_named_class(self) -> Self:
        if self.classes or not self.model_classes:
            return self
        return replace(self, classes=self.model_classes, fault=fault_as_probability(self.outputs))

    def fields_for(self, levels: Mapping[str, Sequence[Level]]) -> Sequence[Field]:
        return [self._with_levels(field, levels.get(field.name, ())) for field in self.fields]

    def _with_levels(self, field: Field, levels: Sequence[Level]) -> Field:
        """Give a respelled input the lender's own `levels`, such as Manager where the file has MANAG."""
        if field.name in self.respelled and field.levels and levels:
            return replace(field, levels=levels, takes_other_levels=False)
        return field

    def _add_scores(self, graph: GraphBuilder) -> str:
        names = [field.name for field in self.fields]
        sources = zip(match_by_name(names, graph.schema, allow_unused=True), self.fields, strict=True)
        inputs = {
            field.name: input_value(graph, source, self._with_levels(field, source.feature.values))
            for source, field in sources
        }
        interpreter = Interpreter(self.document, graph, inputs)
        as_points = self.outputs.points if not self.classes else None
        if (
            as_points
            and is_logistic(self.document.model)
            and (scale := log_odds_scale(self.document, as_points))
        ):
            return add_scaled_log_odds(interpreter, as_points.column, *scale)
        scores = _add_model(interpreter)
        if formula := as_points or self.outputs.adjustment:
            scores = add_output(graph, self.document, self.model_classes, formula.name, scores)
            if self.classes:
                return graph.two_classes(graph.add("Clip", scores, 0.0, 1.0), formula.column)
        return scores


def parse(content: bytes) -> PMMLFile:
    document = read_document(content)
    if document.model.tag == "GeneralRegressionModel":
        document = with_regression_tables(document)
    names = list(document.inputs)
    check_size(len(names), len(document.model.findall("RegressionTable")))
    # A trial with a plain number for every input finds what is not supported, and how each input is used.
    graph = GraphBuilder(Schema([Feature(name, min=0, max=1) for name in names]))
    numbers = {name: Number(column) for column, name in enumerate(names)}
    trial = Interpreter(document, graph, numbers, is_trial=True)
    _add_model(trial)
    classes = () if document.model.tag == "Scorecard" else class_labels(document.model)
    try:
        outputs, fault = find_outputs(document, classes), None
    except InputError as error:
        outputs, fault = Outputs(), error
    used = {name: given for name, given in document.inputs.items() if name in trial.uses}
    return PMMLFile(
        format="pmml",
        fields=[describe(given, trial.uses[name]) for name, given in used.items()],
        classes=() if outputs.points else classes,
        fault=fault,
        document=document,
        outputs=outputs,
        model_classes=classes,
        respelled={
            name for name in used if trial.uses[name].is_respelled and not declared(used[name], "valid")
        },
    )


def _add_model(interpreter: Interpreter) -> str:
    return (add_scorecard if interpreter.document.model.tag == "Scorecard" else add_regression)(interpreter)
