import { addressOf, go, reload } from "../address.js";
import { getAll, patch } from "../api.js";
import { curveChart } from "../charts/curve.js";
import { legend } from "../charts/frame.js";
import { fill, h } from "../dom.js";
import { amount, count, figure, percent, settingsLine } from "../format.js";
import {
  attempt,
  callout,
  card,
  confirmed,
  empty,
  field,
  figures,
  heading,
  note,
  select,
  table,
} from "../widgets.js";
import { bestPromise, calibrationBadge, pointFor, promiseOf, usualCalibration } from "./choosing.js";

const LEAD =
  "Safer advice costs the applicant more. Each point is one τ, judged by retrains that took no part in the search.";
const USUAL_PROMISE = 0.9;

export async function calibrationView({ model, query }) {
  const all = await getAll(`models/${model.id}/calibrations`);
  const shown = all.find(({ id }) => id === query.id) ?? usualCalibration(model, all) ?? all[0];
  const start = (text) => h("a", { href: addressOf("jobs", { model: model.id }) }, text);
  if (!shown) {
    const needs = note("A calibration needs about 20 retrains as variants, and a CSV of past applicants.");
    return [
      heading("Calibration", LEAD),
      empty("This model has no calibration", needs, start("Start one under Jobs")),
    ];
  }
  const outdated =
    "The live file, the variants or their weights differ from those measured, so it gives no promise. ";
  return [
    heading("Calibration", LEAD, all.length > 1 && picker(model, all, shown)),
    !shown.current && callout("warn", outdated, start("Calibrate again")),
    findings(model, shown),
  ];
}

function picker(model, all, shown) {
  const name = ({ current, settings }, index) =>
    `${all.length - index}. ${settingsLine(settings)}${current ? "" : " (not current)"}`;
  const onchange = ({ target }) => go("calibration", { model: model.id, id: target.value });
  return field(
    "Calibration",
    select(
      all.map((each, index) => [each.id, name(each, index)]),
      shown.id,
      { onchange },
    ),
  );
}

function findings(model, calibration) {
  const { points, applicants, retrains } = calibration.result;
  const [plot, choice] = [h("div"), h("div.stack", { "aria-live": "polite" })];
  const radio = (point) => h("input", { type: "radio", name: "point", onchange: () => pick(point) });
  const radios = new Map(points.map((point) => [point, radio(point)]));
  function pick(point) {
    radios.get(point).checked = true;
    fill(plot, curveChart(points, point, pick));
    fill(choice, describe(model, calibration, point));
  }
  pick(pointFor(points, Math.min(model.defaults.target_validity ?? USUAL_PROMISE, bestPromise(calibration))));
  const columns = [
    ["τ", (point) => h("label.choice", radios.get(point), amount(point.tau))],
    ["Cost", (point) => figure(point.cost), "number"],
    ["Validity", (point) => percent(point.validity), "number"],
    ["Lower bound", (point) => (promiseOf(point) ? percent(promiseOf(point)) : "too few"), "number"],
    ["Robust", (point) => percent(point.robust_share), "number"],
  ];
  const basis = `${count(applicants, "declined applicant")} · ${count(retrains, "retrain")} · ${settingsLine(calibration.settings)}`;
  const key = legend(["validity", "Measured validity"], ["bound", "Lower bound, 95% confidence"]);
  return [
    h(
      "div.split",
      card(["Cost against validity", calibrationBadge(calibration)], note(basis), plot, key),
      card("The picked point", choice),
    ),
    h("div.compact", card("Every point", table("Points", columns, points))),
  ];
}

function describe(model, calibration, point) {
  const promise = promiseOf(point);
  const cheapest = pointFor(calibration.result.points, promise);
  return [
    figures(
      [
        "Promise",
        promise ? percent(promise) : "None",
        promise ? "The lower bound" : "Too few robust answers",
      ],
      ["Measured validity", percent(point.validity), `At τ = ${amount(point.tau)}`],
      ["Mean cost", figure(point.cost), "Of the robust advice"],
      ["Robust advice", percent(point.robust_share), "Of declined applicants"],
    ),
    note("A promise is an average over applicants, and over retrains like the registered ones."),
    promise > 0 &&
      cheapest !== point &&
      callout("plain", `τ = ${amount(cheapest.tau)} keeps the same promise, so the service uses that.`),
    promise > 0 && calibration.current && actions(model, calibration, promise),
  ];
}

function actions(model, calibration, promise) {
  const errors = h("div.errors");
  const href = addressOf("explain", { model: model.id, calibration: calibration.id, promise });
  const { constraints, max_cost, ...matched } = calibration.settings;
  async function adopt() {
    const effect = `Every request to ${model.id} that names no τ will get this promise, with these settings: ${settingsLine(matched)}.`;
    const risk = "Such requests are refused whenever no calibration is current.";
    if (
      !(await confirmed(
        `Promise ${percent(promise)} by default?`,
        `${effect} ${risk}`,
        "Change the defaults",
      ))
    )
      return;
    await patch(`models/${model.id}`, { defaults: { ...matched, target_validity: promise } });
    reload();
  }
  const isDefault = model.defaults.target_validity === promise;
  const adoption = isDefault
    ? note("This is the model's default.")
    : h("button", { onclick: attempt(errors, adopt) }, "Make it the default");
  return [errors, h("div.actions", h("a.button.primary", { href }, "Try it on an applicant"), adoption)];
}
