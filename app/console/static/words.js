// The service writes for programs and the command line. Here its messages get the words on the screen.

import { capital, featureOf, labelOf } from "./format.js";

/** The label of the control for each field of the API. Forms and messages both take it from here. */
export const NAMES = new Map(
  Object.entries({
    id: "Name",
    name: "Name",
    model_file_id: "Model file",
    reference_file_id: "Table of past applicants",
    leave_out: "Outcome column",
    score_column: "Column with your own scores",
    dictionary_file_id: "Data dictionary",
    scores_file_id: "Table with your own scores",
    output: "The model gives",
    favorable_class: "Class",
    unfavorable_class: "Class",
    cutoff: "Cutoff",
    label: "Label",
    unit: "Unit",
    change: "May change",
    min: "Lowest",
    max: "Highest",
    values: "Levels",
    step: "Step",
    weight: "Difficulty",
    max_change: "Largest change",
    max_change_share: "Largest change, % of own value",
    per_month: "Largest change in a month",
    ages_by: "Gains in a month by itself",
    if_missing: "When it is missing",
    protected: "Protected, like age or sex",
    nullable: "May be missing",
    special_values: "Codes that advice leaves alone",
    code: "Code",
    text: "What the applicant reads",
    require: "Requires",
    when: "Applies only when",
    opening: "Opening",
    closing: "Closing",
    tier: "Tier",
    months: "Months",
    soonest: "As soon as possible",
    tolerance: "Overshoot, %",
    max_changes: "Most changes",
    prove: "Prove that it is the cheapest",
    language: "Language",
    reference: "Your reference",
    reference_column: "Column with your ids",
    favorable_value: "Value of a good loan",
    promise: "Promise, %",
    groups: "Compare groups by",
    sample: "Most declined applicants to try",
    since: "Only advice since",
    per: "Amount for one",
    follows: "Formula that it follows",
    window_months: "Window, in months",
    min_change: "Smallest step",
    too_high: "Reason when it is too high",
    too_low: "Reason when it is too low",
    missing: "Reason when it is missing",
    level: "Reason for its level",
    value_labels: "Words for its levels",
    monthly_budget_share: "Monthly budget, % of income",
    missing_values: "Numbers that count as missing",
    special_codes: "Numbers that count as Special",
    fill_value: "Number that fills a gap",
    offset: "Offset added to the score",
    best_iteration: "Trees that count",
    offers: "Counteroffers",
    counteroffers: "Number of offers",
    apr: "Yearly rate, %",
    terms: "Terms, in months",
    min_amount_share: "Least amount, % of that asked for",
    max_payment_to_income: "Highest payment, % of income",
    valid_days: "Days that an offer stands",
    honor: "Commitment",
    grace_months: "Months of grace after the plan",
    letter: "Wording",
    timezone: "Time zone",
    logo_file_id: "Logo",
    score_min: "Scores range from",
    score_max: "Scores range to",
    score_date: "Date of the score",
    key_factors: "Key factors",
    ecoa: "Equal credit opportunity",
    ecoa_heading: "Equal credit opportunity heading",
    batch_id: "Batch",
    retrain_on: "Your next retrain is on",
    date_column: "Column with each loan's date",
    made_column: "Column that says if the loan was made",
    defaulted_column: "Column that says if it defaulted",
    en: "English",
    es: "Spanish",
    de: "German",
  }),
);

/** The label of a field of the API. Most that have none of their own read well as they are. */
export const nameOf = (field) => NAMES.get(field) ?? capital(field.replaceAll("_", " "));

// Fields with fields inside them. A message about one of those names the whole path.
const NESTED = "columns credit_report creditor honor letter offers recipient release scoring".split(" ");

// Fields without a control of their own. A message about one says what it is about.
const UNNAMED = `audit_id body column constraints counterfactual_id defaults features file_id format input
  inputs letter_id max_unscorable min_validity model_id policy revision rules target_validity tiers variant
  variants`.split(/\s+/);

export const FORMATS = {
  lightgbm: "LightGBM",
  xgboost: "XGBoost",
  pmml: "PMML",
  onnx: "ONNX",
  points: "Scorecard",
};

const PHRASES = [
  [/ \((ages_by|special_values)\)/g, ""],
  [/(^|(?<=\.) )((?!\. ).)*(`trex |\/v1\/|keep_promise|max_unscorable|unscorable_causes).*$/, ""],
  [
    /[Ss]et format to '(\w+)'/,
    (_, format) => `Choose ${FORMATS[format]} under “Format”, where that is offered`,
  ],
  [
    /The format is '(\w+)', but the file looks/,
    (_, format) => `${FORMATS[format]} was expected, but the file looks`,
  ],
  [
    /is not an ONNX model\. Export the model to ONNX first/,
    "is no model of LightGBM, XGBoost, PMML or ONNX, and no scorecard. Save it in one of these formats",
  ],
  [/ Change its weight with PATCH\./, " Choose another name."],
  [/List should have at most (\d+) items?, not (\d+)/, "Give at most $1, and not $2"],
  [/^Field required/, "This needs a value"],
  [/, or with checks( that have a missing value)?/, ""],
  [/(?<=confirm (it|that) with) a score_column/, " a column of your own scores"],
  [/Give a credit_report with it, or a column agency_name/, "Name it under “A credit report was used”"],
  [/this credit_report/, "this credit report"],
  [/agency\.(address|phone)/g, "the agency's $1"],
  [/ Words in \w+ go under `translations`\./, ""],
  [/ and `"change": "decrease"`/, " and let them go only down"],
  // The API takes a rate as a share, and the screen takes it in percent.
  [/Set `offers\.apr`, such as 0\.12 for 12%/, "Give it under “Counteroffers”"],
  [/`(?:\w+\.)?(\w+)`/g, (_, field) => `“${nameOf(field)}”`],
  [/(?<=the meaning )loan_amount\b/, "“Amount of the loan”"],
  [/(?<=the meaning )loan_term\b/, "“Length of the loan”"],
  [/(?<=meanings price and )down_payment/, "down payment"],
  [/(?<=^Points belong to no class\. )Leave this out/, "Choose “Points” under “The model gives”"],
  [/Nullable, since values may be missing/, "Values may be missing"],
  [/; make any (with an order|that are codes)[^:]*/, ""],
  [/ That is 'months' in the defaults\./, ""],
  [/([Gg]ive|Add) checks/g, "$1 a column with your own scores"],
  [/the request's constraints/g, "the locks"],
  [/has the tau of calibration \w+, but no promise/, "has no promise"],
  [/(?<=has (its|the|its last|the last) )tau\b/, "margin"],
  [/a more cautious tau/, "a wider margin"],
  [/Repeat the request with “Column”, the/, "Give the"],
  [/this request's constraints/, "these locks"],
  [/The min of .* is above its max/, "It is above the highest"],
  [/set output to '(\w+)'/g, "add the model again as one that gives $1"],
  [/'change'/g, "“May change”"],
  [/\bmax_cost\b/g, "the cap on the cost"],
  [/\btimeout_ms\b/g, "the time limit"],
  [/\btau\b/g, "τ"],
  [/\btheta\b/g, "θ"],
  [/\bsigma\b/g, "σ"],
  [/\b[a-z]+(_[a-z]+)+\b/g, (word) => (NAMES.has(word) ? `“${NAMES.get(word)}”` : word)],
];

// Where a message lists features by their names.
const FEATURE_NAMES = new RegExp(
  [
    /(?<=the protected ).*(?=\. Check)/,
    /(?<=validity with ).*(?= frozen)/,
    /(?<=to change ).*(?= gets)/,
    /(?<=The value of ).*?(?= is )/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

/** With the `model`, its features are named by their labels. */
export function plain(text, model) {
  const words = PHRASES.reduce((result, [from, to]) => result.replace(from, to) || result, text);
  const label = (name) => featureOf(model, name).label ?? name;
  return model ? words.replace(FEATURE_NAMES, (names) => names.split(", ").map(label).join(", ")) : words;
}

const BY_CODE = new Map(
  Object.entries({
    forbidden: "That needs a key with the scope “manage”. Yours can explain applicants only.",
    id_taken: "Another model has this name. Choose another name.",
    no_promise: "By default, this model's advice carries no promise about retraining.",
    no_retrains:
      "A calibration needs retrains to judge the advice. Get a promise first, which makes stand-ins.",
    no_calibration: "No calibration fits the model as it now is. Get a new promise, or use a risk limit.",
    promise_outdated: "This change outdates the model's calibrations.",
    promise_unavailable:
      "No calibration fits the default promise, so requests that rely on it are refused or get no promise. " +
      "Get a new promise, or switch it off.",
    calibration_outdated:
      "An older version of the service measured the promise, so advice has none until it is measured again.",
    few_effective_samples: "The risk rests on few of its samples, and may be higher. Lower θ to steady it.",
    no_reference_data: "Reasons need a table of past applicants, and this model has none.",
    unreviewed_feature:
      "The advice changes a feature that nobody has reviewed. " +
      "Mark the features as reviewed, and ask for advice again.",
    creditor_missing: "A notice must give your name and address.",
    regulator_missing: "A notice in the United States must give the name and address of your regulator.",
    closing_missing:
      "You have a closing of your own, but not in this language. Add it, and ask for advice again.",
    reasons_missing: "A notice must give reasons, and finding them takes a table of past applicants.",
    parity_missing:
      "The file that gave this advice has not been shown to give your own scores. " +
      "Give the model, or that candidate, a table with a column of them.",
    other_commitment: "Another of their notices is still honored. Decide the return against that one too.",
    model_in_use: "Stored advice cites this model, so it can be removed only once its applicants are erased.",
    variant_in_use: "Stored advice cites this variant, so it cannot be removed.",
    batch_not_usable:
      "That batch did not store its advice, which notices cite. Run it again, and store the advice.",
  }),
);

export const warningText = ({ code, message }, model) => BY_CODE.get(code) ?? plain(message, model);

/** An error, a fault to a line. With the `definition` that was sent, features are named by their labels. */
export function errorText({ code, message, errors }, definition) {
  if (BY_CODE.has(code) || !errors?.length) return warningText({ code, message });
  return errors.map(({ field, message: fault }) => faultText(field, fault, definition)).join("\n");
}

/** A job's error starts with the field or the column at fault, if there is one. */
export function jobErrorText({ error, error_code: code }) {
  const [, field, message] = error.match(/^([\w.]+): (.*)$/s) ?? [];
  if (field === "label") return `${NAMES.get("leave_out")}: ${message}`;
  return field ? faultText(field, message) : warningText({ code, message: error });
}

function faultText(field, message, definition) {
  const place = placeOf(field, definition).filter(Boolean).join(", ");
  return place ? `${place}: ${plain(message)}` : plain(message);
}

/** A field that the API does not have is a column of the user's file. */
function placeOf(field, definition) {
  const [head, second, third] = field.split(".");
  const feature = head === "features" && definition?.features[second];
  const entry = { policy: "Policy rule", tiers: "Tier", rules: "Rule" }[head];
  if (feature) return [labelOf(featureOf(definition, feature.name)), third && nameOf(third)];
  if (entry && second) return [`${entry} ${Number(second) + 1}`, NAMES.get(third)];
  if (head === "defaults") return [NAMES.get(third ?? second)];
  if (NESTED.includes(head))
    return field.split(".").map((key) => (/^\d+$/.test(key) ? `item ${Number(key) + 1}` : nameOf(key)));
  return [NAMES.get(head) ?? (UNNAMED.includes(head) ? null : field)];
}
