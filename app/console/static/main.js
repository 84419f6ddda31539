// The shell: it reads the address, loads the models, and shows one view.
// A view is an async function of `{model, models, query, signal}` that gives its elements.

import { addressOf, currentAddress, go, reload } from "./address.js";
import { forgetKey, getAll, hasKey } from "./api.js";
import { calibrationView } from "./calibration/view.js";
import { fill, h } from "./dom.js";
import { explainView } from "./explain/view.js";
import { capital } from "./format.js";
import { auditView } from "./jobs/audit.js";
import { jobsView } from "./jobs/view.js";
import { keyView } from "./key.js";
import { modelsView } from "./models/view.js";
import { empty, field, note, select } from "./widgets.js";

const TABS = ["models", "explain", "calibration", "jobs"];
const VIEWS = new Map([
  ["models", modelsView],
  ["explain", explainView],
  ["calibration", calibrationView],
  ["jobs", jobsView],
  ["audit", auditView],
]);

const [main, nav, session] = ["main", "nav", ".session"].map((selector) => document.querySelector(selector));
let visit = new AbortController();

/** End the present view's polling, and keep its late answers off the page. */
function leave() {
  visit.abort();
  visit = new AbortController();
  return visit.signal;
}

async function show() {
  const signal = leave();
  const { view, query } = currentAddress();
  const name = VIEWS.has(view) ? view : "explain";
  main.ariaBusy = "true";
  const content = await load(name, query, signal).catch(failed);
  if (signal.aborted) return;
  document.title = `${capital(name)} · Entropic T-Rex`;
  present(content);
}

async function load(name, query, signal) {
  const models = await getAll("models");
  signal.throwIfAborted();
  const model = query.model ? models.find(({ id }) => id === query.model) : models[0];
  showMasthead(name === "audit" ? "jobs" : name, models, model);
  if (!models.length) return noModels();
  if (!model) return empty("No such model", note(`No model has the id “${query.model}”. Choose one above.`));
  return VIEWS.get(name)({ model, models, query, signal });
}

function present(content) {
  fill(main, content);
  main.ariaBusy = null;
  scrollTo(0, 0);
  // The arrow keys step through the models, so the picker keeps the focus.
  if (!session.contains(document.activeElement))
    (main.querySelector("[data-focus]") ?? main).focus({ preventScroll: true });
}

function showMasthead(tab, models, model) {
  const link = (name) => {
    const href = addressOf(name, model ? { model: model.id } : {});
    return h("a", { href, "aria-current": name === tab && "page" }, capital(name));
  };
  const options = [...(model ? [] : [["", "Choose…"]]), ...models.map(({ id }) => [id, id])];
  const picker = select(options, model?.id, { onchange: () => go(tab, { model: picker.value }) });
  const wasPicking = document.activeElement.matches(".session select");
  const forget = h("button.quiet", { onclick: signOut }, "Forget key");
  fill(nav, TABS.map(link));
  fill(session, models.length > 0 && field("Model", picker), hasKey() && forget);
  if (wasPicking) picker.focus();
}

/** Loading the page anew also drops every applicant that was typed. */
function signOut() {
  forgetKey();
  location.reload();
}

function noModels() {
  return empty(
    "No models yet",
    note("Register a model of your own, or restart the service with a synthetic lender."),
    h("pre", "trex register --help\ntrex serve --demo"),
  );
}

function failed(error) {
  if (error.code === "forbidden")
    return empty("This view needs a manage key", note("Your key can explain applicants only."));
  return empty(
    "This view could not be loaded",
    h("p", { role: "alert" }, error.message),
    h("button", { onclick: reload }, "Try again"),
  );
}

function askForKey() {
  if (main.querySelector(".key") && !main.ariaBusy) return;
  leave();
  [nav, session].forEach((part) => fill(part));
  const wasRefused = hasKey();
  forgetKey();
  present(keyView(wasRefused));
}

addEventListener("hashchange", show);
addEventListener("unauthorized", askForKey);
show();
