"""Small PMML documents, and the features that they take."""

from tests.core.models.formats.scoring import category, number

HOMES = ["own", "rent", "with parents"]
FEATURES = [category("home", [*HOMES, "boat"]), number("y"), number("x")]


def document(
    model,
    attributes,
    body,
    x="",
    x_mining="",
    home="",
    home_mining="",
    derived="",
    x_type="double",
    version="4.4",
):
    target = 'optype="continuous" dataType="double"/>'
    if "classification" in attributes:
        labels = "".join(f'<Value value="{c}"/>' for c in "abc" if f'targetCategory="{c}"' in body)
        target = f'optype="categorical" dataType="string">{labels}</DataField>'
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<PMML xmlns="http://www.dmg.org/PMML-{version.replace(".", "_")}" version="{version}">
<Header/><DataDictionary>
<DataField name="x" optype="continuous" dataType="{x_type}">{x}</DataField>
<DataField name="y" optype="continuous" dataType="double"/>
<DataField name="home" optype="{"ordinal" if home else "categorical"}" dataType="string">{home}</DataField>
<DataField name="target" {target}</DataDictionary>
<{model} {attributes}><MiningSchema><MiningField name="x" {x_mining}/><MiningField name="y"/>
<MiningField name="home" {home_mining}/><MiningField name="target" usageType="target"/></MiningSchema>
<LocalTransformations>{derived}</LocalTransformations>{body}</{model}></PMML>""".encode()


def scorecard(*characteristics, attributes='useReasonCodes="false"', targets="", **more):
    """Each characteristic is a list of predicates, and no two attributes have the same points."""
    body = "".join(
        f'<Characteristic name="c{index}" reasonCode="R{index}">'
        + "".join(
            p
            if p.startswith("<Attribute")
            else f'<Attribute partialScore="{(1 + at) * 10**index + 0.1}">{p}</Attribute>'
            for at, p in enumerate(predicates)
        )
        + "</Characteristic>"
        for index, predicates in enumerate(characteristics)
    )
    attributes = f'functionName="regression" initialScore="0.7" {attributes}'
    return document("Scorecard", attributes, f"{targets}<Characteristics>{body}</Characteristics>", **more)


def regression(method, *tables, function="classification", **more):
    body = "".join(
        f'<RegressionTable intercept="{0.3 if terms else 0}" '
        + (f'targetCategory="{label}">' if function == "classification" else ">")
        + f"{terms}</RegressionTable>"
        for label, terms in zip("bac", tables, strict=False)
    )
    return document(
        "RegressionModel", f'functionName="{function}" normalizationMethod="{method}"', body, **more
    )


def simple(field, operator, value=None):
    return f'<SimplePredicate field="{field}" operator="{operator}"' + (
        "/>" if value is None else f' value="{value}"/>'
    )


def derive(expression, name="d", kind='optype="continuous" dataType="double"'):
    return f'<DerivedField name="{name}" {kind}>{expression}</DerivedField>'


def numeric(name, coefficient, exponent=1):
    return f'<NumericPredictor name="{name}" coefficient="{coefficient}" exponent="{exponent}"/>'


def level(value, coefficient, name="home"):
    return f'<CategoricalPredictor name="{name}" value="{value}" coefficient="{coefficient}"/>'


LINEAR = numeric("x", 0.2) + numeric("y", -0.4) + level("own", 0.5) + level("with parents", -0.25)
BINS = [
    simple("x", "isMissing"),
    simple("x", "lessThan", 0),
    simple("x", "lessOrEqual", 2),
    simple("x", "greaterThan", 2),
]
BY_HOME = [simple("home", "equal", "own"), simple("home", "isMissing"), "<True/>"]
RANGE = '<Interval closure="openClosed" leftMargin="-1" rightMargin="3.5"/>'
DISCRETIZE = """<Discretize field="x" dataType="double" mapMissingTo="5" defaultValue="5">
<DiscretizeBin binValue="0.5"><Interval closure="openOpen" rightMargin="0.1"/></DiscretizeBin>
<DiscretizeBin binValue="2"><Interval closure="closedClosed" leftMargin="0.1" rightMargin="1"/>
</DiscretizeBin>
</Discretize>"""
