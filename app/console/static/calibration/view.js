import { addressOf, go } from "../address.js";
import { getAll } from "../api.js";
import { curveChart } from "../charts/curve.js";
import { legend } from "../charts/frame.js";
import { fill, h } from "../dom.js";
import { amount, count, figure, percent, settingsLine } from "../format.js";
import { adopt, undoOffer } from "../promise/defaults.js";
import { action, callout, card, empty, field, figures, heading, note, select, table } from "../widgets.js";
import {
  USUAL_PROMISE,
  bestPromise,
  calibrationBadge,
  pointFor,
  promiseOf,
  usualCalibration,
} from "./choosing.js";

const LEAD =
  "Safer advice costs the applicant more. Each point is one τ, judged by retrains that its search never saw.";

export async function calibrationView({ model, query }) {
  const all = await getAll(`models/${model.id}/calibrations`);
  const shown = all.find(({ id }) => id === query.id) ?? usualCalibration(model, all) ?? all[0];
  const link = (view, text) => h("a", { href: addressOf(view, { model: model.id }) }, text);
  if (!shown) {
    const ways = note(
      link("promise", "Get a promise"),
      " from a table of past loans, which makes one. With about 20 retrains of your own as variants, ",
      link("jobs", "calibrate under Jobs"),
      ".",
    );
    return [heading("Calibration", LEAD), empty("This model has no calibration", ways)];
  }
  const outdated =
    "The model, its variants or the service's version have changed since it was measured, " +
    "so it gives no promise. ";
  const waiting = `It was measured for ${shown.variant}, and takes effect when that is promoted.`;
  return [
    heading("Calibration", LEAD, all.length > 1 && picker(model, all, shown)),
    undoOffer(model),
    !shown.current &&
      (shown.variant
        ? callout("plain", waiting)
        : callout("warn", outdated, link("jobs", "Calibrate again"))),
    findings(model, shown),
  ];
}

function picker(model, all, shown) {
  const name = (each, index) =>
    `${all.length - index}. ${calibrationBadge(each).textContent}: ${settingsLine(each.settings)}`;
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
  const wanted = model.defaults.target_validity ?? USUAL_PROMISE;
  pick(pointFor(points, wanted) ?? pointFor(points, bestPromise(calibration)));
  const columns = [
    ["τ", (point) => h("label.choice", radios.get(point), amount(point.tau))],
    ["Cost", (point) => figure(point.cost), "number"],
    ["Validity", (point) => percent(point.validity), "number"],
    ["Lower bound", (point) => (promiseOf(point) ? percent(promiseOf(point)) : "too few"), "number"],
    ["Robust", (point) => percent(point.robust_share), "number"],
  ];
  const judges = count(retrains, calibration.basis === "refits" ? "refit" : "retrain");
  const basis = [count(applicants, "declined applicant"), judges, settingsLine(calibration.settings)].join(
    " · ",
  );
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
    promise > 0 && calibration.current && actions(model, calibration, promise, point),
  ];
}

function actions(model, calibration, promise, point) {
  const errors = h("div.errors");
  const href = addressOf("explain", { model: model.id, calibration: calibration.id, promise, analyst: 1 });
  const validity = model.defaults.target_validity;
  const isDefault = calibration.backs_default && pointFor(calibration.result.points, validity) === point;
  const adoption = isDefault
    ? h("a.button", { href: addressOf("promise", { model: model.id }) }, "See or switch off")
    : action("Make it the default", errors, () => adopt(model, calibration, promise));
  return [
    isDefault && callout("good", `The model's default promise of ${percent(validity)} rests on this point.`),
    errors,
    h("div.actions", h("a.button.primary", { href }, "Try it on an applicant"), adoption),
  ];
}
