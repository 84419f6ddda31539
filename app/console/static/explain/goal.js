// How safe the advice must be: a risk limit τ with its θ, or a promised validity.

import { addressOf } from "../address.js";
import { bestPromise } from "../calibration/choosing.js";
import { fill, h, newId } from "../dom.js";
import { SOURCES, amount, percent, settingsLine } from "../format.js";
import { card, field, note, select } from "../widgets.js";

const hundredths = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => (from + index) / 100);

const SERVICE_DEFAULTS = { theta: 1, tau: 0.2, sigma: 0.1, source: "neighborhood" };
const THETAS = [0.01, 0.03, 0.1, 0.25, 0.5, 1, 1.5, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100, 300, 1000];
const TAUS = [0.0001, 0.0003, 0.001, 0.002, 0.003, 0.005, ...hundredths(1, 50), 0.6, 0.8, 1];
const SIGMAS = [0, 0.005, ...hundredths(1, 10), 0.12, 0.15, 0.2, 0.3, 0.5];
const PROMISES = [0.5, 0.6, 0.7, 0.75, ...hundredths(80, 99), 0.995];

/** `{element, settings()}`. `promise` is the validity to begin with, if any. */
export function goalCard(model, calibration, promise, onChange) {
  const canPromise = calibration && bestPromise(calibration) > 0;
  const [byRisk, byPromise] = [
    riskGoal(model),
    canPromise ? promiseGoal(calibration, promise) : noPromise(model),
  ];
  let chosen = promise && canPromise ? byPromise : byRisk;
  const panel = h("div", { oninput: onChange }, chosen.element);
  const option = (goal, text) => {
    const onchange = () => {
      chosen = goal;
      fill(panel, goal.element);
      onChange();
    };
    return h("label", h("input", { type: "radio", name: "goal", checked: goal === chosen, onchange }), text);
  };
  const modes = h(
    "div.segments",
    { role: "radiogroup", "aria-label": "Goal" },
    option(byRisk, "Risk limit"),
    option(byPromise, "Promise"),
  );
  return { element: card(["Goal", modes], panel), settings: () => (chosen.settings ?? byRisk.settings)() };
}

function riskGoal(model) {
  const start = { ...SERVICE_DEFAULTS, ...model.defaults };
  const tau = slider("Risk limit τ", TAUS, start.tau, amount, "Lower is safer, at a cost.");
  const theta = slider("Risk aversion θ", THETAS, start.theta, amount, "Higher heeds the worst case.");
  const sigma = slider("Noise σ", SIGMAS, start.sigma, amount, "Stands in for a retrain.");
  const sources = [...new Set(["neighborhood", "variants", start.source])].map((name) => [
    name,
    SOURCES[name] ?? name,
  ]);
  const source = select(sources, start.source, { oninput: followSource });
  function followSource() {
    sigma.input.disabled = source.value !== "neighborhood";
  }
  followSource();
  return {
    element: h("div.goal", tau.element, theta.element, sigma.element, field("Scores from", source)),
    settings: () => ({ tau: tau.value(), theta: theta.value(), sigma: sigma.value(), source: source.value }),
  };
}

function promiseGoal(calibration, promise) {
  const most = bestPromise(calibration);
  const stops = [...PROMISES.filter((stop) => stop < most), most];
  const hint = "The share of retrains that still approve such advice, on average.";
  const validity = slider("Promised validity", stops, Math.min(promise || 0.9, most), percent, hint);
  return {
    element: h(
      "div.goal.promise",
      validity.element,
      note("The calibration sets τ and the rest: ", settingsLine(calibration.settings)),
    ),
    settings: () => ({ ...calibration.settings, target_validity: validity.value() }),
  };
}

function noPromise(model) {
  const link = h("a", { href: addressOf("calibration", { model: model.id }) }, "current calibration");
  return {
    element: note(
      "A promise needs a ",
      link,
      " that is large enough. Until there is one, the risk limit applies.",
    ),
  };
}

/** It moves between round `stops`, to which `start` is added. */
function slider(label, stops, start, format, hint) {
  const values = [...new Set([...stops, start])].sort((a, b) => a - b);
  const input = h("input", {
    id: newId(),
    type: "range",
    max: values.length - 1,
    value: values.indexOf(start),
    oninput: show,
  });
  const reading = h("strong", { "aria-hidden": "true" });
  const value = () => values[input.value];
  function show() {
    input.ariaValueText = reading.textContent = format(value());
  }
  show();
  return {
    input,
    value,
    element: h("div.slider", h("label", { for: input.id }, label), reading, input, note(hint)),
  };
}
