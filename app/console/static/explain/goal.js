// How safe the advice must be: a risk limit τ with its θ and the shape of the plan, or a promised validity.

import { addressOf } from "../address.js";
import { USUAL_PROMISE, bestPromise, usualCalibration } from "../calibration/choosing.js";
import { checkField, planFields, selectField } from "../controls.js";
import { fill, h, newId } from "../dom.js";
import { SOURCES, amount, percent, settingsLine } from "../format.js";
import { remembered } from "../remembered.js";
import { card, note } from "../widgets.js";

const hundredths = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => (from + index) / 100);

const SERVICE_DEFAULTS = { theta: 1, tau: 0.2, sigma: 0.1, source: "neighborhood" };
// What a blank field is sent as, so that it lifts the model's default.
const NO_PLAN_SETTINGS = { months: null, max_changes: null, tolerance: null, tier: null, soonest: false };
const THETAS = [0.01, 0.03, 0.1, 0.25, 0.5, 1, 1.5, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100, 300, 1000];
const TAUS = [0.0001, 0.0003, 0.001, 0.002, 0.003, 0.005, ...hundredths(1, 50), 0.6, 0.8, 1];
const SIGMAS = [0, 0.005, ...hundredths(1, 10), 0.12, 0.15, 0.2, 0.3, 0.5];
const PROMISES = [0.5, 0.6, 0.7, 0.75, ...hundredths(80, 99), 0.995];

/**
 * `{element, settings()}`. The choices are kept until the model changes.
 * `asked` may have a `calibration` and a `promise` to begin with.
 */
export function goalCard(model, calibrations, asked, onChange) {
  const memory = remembered(model, "goal", [model.revision, model.defaults]);
  const choices = memory.read() ?? usualChoices(model);
  if (asked.promise)
    Object.assign(choices, { isPromise: true, validity: Number(asked.promise), id: asked.calibration });
  memory.write(choices);
  const named = calibrations.find(({ id, current }) => current && id === choices.id);
  const byRisk = riskGoal(model, choices.risk);
  const byPromise = promiseGoal(model, named ?? usualCalibration(model, calibrations), choices);
  const chosen = () => (choices.isPromise ? byPromise : byRisk);
  const panel = h("div", chosen().element);
  const option = (isPromise, text) => {
    const oninput = () => {
      choices.isPromise = isPromise;
      fill(panel, chosen().element);
    };
    const checked = isPromise === choices.isPromise;
    return h("label", h("input", { type: "radio", name: "goal", checked, oninput }), text);
  };
  const modes = h(
    "div.segments",
    { role: "radiogroup", "aria-label": "Goal" },
    option(false, "Risk limit"),
    option(true, "Promise"),
  );
  const element = card(["Goal", modes], panel, checkField(choices, "prove"));
  element.addEventListener("input", () => {
    memory.write(choices);
    onChange();
  });
  return { element, settings: () => ({ ...(chosen().settings ?? byRisk.settings)(), prove: choices.prove }) };
}

function usualChoices({ defaults }) {
  const start = { ...SERVICE_DEFAULTS, ...defaults };
  const names = [...Object.keys(SERVICE_DEFAULTS), ...Object.keys(NO_PLAN_SETTINGS)];
  return {
    isPromise: Boolean(defaults.target_validity),
    validity: defaults.target_validity ?? USUAL_PROMISE,
    risk: Object.fromEntries(names.map((name) => [name, start[name]])),
    prove: defaults.prove,
  };
}

function riskGoal(model, risk) {
  const sigma = slider(risk, "sigma", "Noise σ", SIGMAS, amount, "Stands in for a retrain.");
  const sources = [...new Set(["neighborhood", "variants", risk.source])].map((name) => [
    name,
    SOURCES[name] ?? name,
  ]);
  const followSource = () => (sigma.querySelector("input").disabled = risk.source !== "neighborhood");
  followSource();
  const safety = h(
    "div.goal",
    { oninput: followSource },
    slider(risk, "tau", "Risk limit τ", TAUS, amount, "Lower is safer, at a cost."),
    slider(risk, "theta", "Risk aversion θ", THETAS, amount, "Higher heeds the worst case."),
    sigma,
    selectField(risk, "source", sources, { label: "Scores from" }),
  );
  const given = () => Object.entries(risk).filter(([, value]) => value !== undefined);
  return {
    element: h("div.stack", safety, planFields(risk, model.tiers)),
    settings: () => ({ ...NO_PLAN_SETTINGS, ...Object.fromEntries(given()) }),
  };
}

function promiseGoal(model, calibration, choices) {
  const most = calibration && bestPromise(calibration);
  if (!most) return noPromise(model);
  choices.validity = Math.min(choices.validity, most);
  const stops = [...PROMISES.filter((stop) => stop < most), most];
  const hint = "The share of retrains that still approve such advice, on average.";
  return {
    element: h(
      "div.goal.promise",
      slider(choices, "validity", "Promised validity", stops, percent, hint),
      note(`The calibration sets τ and the rest: ${settingsLine(calibration.settings)}.`),
    ),
    settings: () => ({
      ...calibration.settings,
      target_validity: choices.validity,
      calibration_id: calibration.id,
    }),
  };
}

/** With a default promise, this gets what other clients get meanwhile. Without, the risk limit applies. */
function noPromise(model) {
  const link = (text) => h("a", { href: addressOf("promise", { model: model.id }) }, text);
  if (model.defaults.target_validity)
    return { element: note("The model's ", link("promise"), " is not in force."), settings: () => ({}) };
  return { element: note("The risk limit applies until you ", link("get a promise"), " for this model.") };
}

/** It moves `choices[name]` between round `stops`, to which its first value is added. */
function slider(choices, name, label, stops, format, hint) {
  const values = [...new Set([...stops, choices[name]])].sort((a, b) => a - b);
  const input = h("input", {
    id: newId(),
    type: "range",
    max: values.length - 1,
    value: values.indexOf(choices[name]),
    oninput: show,
  });
  const reading = h("strong", { "aria-hidden": "true" });
  function show() {
    choices[name] = values[input.value];
    input.ariaValueText = reading.textContent = format(choices[name]);
  }
  show();
  return h("div.slider", h("label", { for: input.id }, label), reading, input, note(hint));
}
