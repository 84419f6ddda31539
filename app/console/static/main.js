// The shell: it reads the address, loads the models, and shows one view.
// A view is an async function of `{model, models, query, signal, mayManage}` that gives its elements.

import { addressOf, currentAddress, go, reload, takeNews } from "./address.js";
import { forgetKey, getAll, hasKey } from "./api.js";
import { applicantView } from "./applicants/history.js";
import { applicantsView } from "./applicants/view.js";
import { calibrationView } from "./calibration/view.js";
import { fill, h } from "./dom.js";
import { addingView } from "./editor/adding.js";
import { revisingView } from "./editor/revising.js";
import { explainView } from "./explain/view.js";
import { capital } from "./format.js";
import { auditView } from "./jobs/audit.js";
import { reportView } from "./jobs/report.js";
import { jobsView } from "./jobs/view.js";
import { keyView } from "./key.js";
import { letterView, noticeView } from "./letters/letter.js";
import { mailingView } from "./letters/mailings.js";
import { lettersView } from "./letters/view.js";
import { wordingView } from "./letters/wording.js";
import { loadMeanings, wordedModel } from "./meanings.js";
import { revisionView } from "./models/revisions.js";
import { modelsView } from "./models/view.js";
import { promiseView } from "./promise/view.js";
import { resultsView } from "./results/view.js";
import { linkIfOpen, loadScope, mayOpen } from "./access.js";
import { empty, failure, field, note, select } from "./widgets.js";

const TABS = ["applicants", "explain", "letters", "results", "promise", "models", "jobs"];
// Each view, with the tab that it is under.
const VIEWS = new Map([
  ["applicants", [applicantsView, "applicants"]],
  ["applicant", [applicantView, "applicants"]],
  ["letter", [letterView, "applicants"]],
  ["notice", [noticeView, "applicants"]],
  ["explain", [explainView, "explain"]],
  ["letters", [lettersView, "letters"]],
  ["wording", [wordingView, "letters"]],
  ["mailing", [mailingView, "letters"]],
  ["results", [resultsView, "results"]],
  ["promise", [promiseView, "promise"]],
  ["calibration", [calibrationView, "promise"]],
  ["models", [modelsView, "models"]],
  ["revision", [revisionView, "models"]],
  ["add", [addingView, "models"]],
  ["edit", [revisingView, "models"]],
  ["jobs", [jobsView, "jobs"]],
  ["audit", [auditView, "jobs"]],
  ["report", [reportView, "jobs"]],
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
  present([takeNews(), content]);
}

async function load(name, query, signal) {
  const stored = await getAll("models");
  const [isManager] = await Promise.all([loadScope(), loadMeanings()]);
  signal.throwIfAborted();
  const models = stored.map(wordedModel);
  const model = query.model ? models.find(({ id }) => id === query.model) : models[0];
  const [view, tab] = VIEWS.get(name);
  showMasthead(TABS.filter(mayOpen), tab, models, model);
  if (!mayOpen(name))
    return empty(
      "This view needs a manage key",
      note("Your key can advise applicants and issue their letters."),
    );
  if (view === addingView) return view({ query });
  if (!models.length) return noModels();
  if (!model) return empty("No such model", note(`No model has the id “${query.model}”. Choose one above.`));
  return view({ model, models, query, signal, mayManage: isManager });
}

function present(content) {
  fill(main, content);
  main.ariaBusy = null;
  scrollTo(0, 0);
  // The arrow keys step through the models, so the picker keeps the focus.
  if (!session.contains(document.activeElement))
    (main.querySelector("[data-focus]") ?? main).focus({ preventScroll: true });
}

function showMasthead(tabs, tab, models, model) {
  const link = (name) => {
    const href = addressOf(name, model ? { model: model.id } : {});
    return h("a", { href, "aria-current": name === tab && "page" }, capital(name));
  };
  const options = [...(model ? [] : [["", "Choose…"]]), ...models.map(({ id }) => [id, id])];
  const picker = select(options, model?.id, { onchange: () => go(tab, { model: picker.value }) });
  const wasPicking = document.activeElement.matches(".session select");
  const forget = h("button.quiet", { onclick: signOut }, "Forget key");
  fill(nav, tabs.map(link));
  fill(session, models.length > 0 && field("Model", picker), hasKey() && forget);
  if (wasPicking) picker.focus();
}

/** Loading the page anew also drops every applicant and every edit that was typed. */
function signOut() {
  sessionStorage.clear();
  location.reload();
}

function noModels() {
  return empty(
    "No models yet",
    note("Start with a model's file and a table of past applicants."),
    linkIfOpen("add", {}, "Add a model", "a.button.primary"),
  );
}

function failed(error) {
  return empty("This view could not be loaded", failure(error, reload));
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
