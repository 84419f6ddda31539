import { get, getAll } from "../api.js";
import { fill, h } from "../dom.js";
import { latest } from "../latest.js";
import { card, failure, heading, note } from "../widgets.js";
import { jobItem } from "./item.js";
import { isActive } from "./progress.js";
import { auditStarter, batchStarter, calibrationStarter, reportStarter } from "./starters.js";

const PAGE = 20;
const MOST = 500;
const [BUSY_MS, IDLE_MS] = [500, 5000];

export async function jobsView({ model, query, signal }) {
  const [all, calibrations] = await Promise.all(
    ["variants", "calibrations"].map((part) => getAll(`models/${model.id}/${part}`)),
  );
  const variants = all.filter(({ refit, live }) => live || !refit);
  const history = jobHistory(model, signal);
  await history.refresh();
  async function onStart() {
    await history.refresh();
    history.element.scrollIntoView({ block: "nearest" });
  }
  return [
    heading("Jobs", "Work on whole files. It goes on in the background, and you may close this page."),
    h(
      "div.halves",
      batchStarter(model, onStart),
      reportStarter(model),
      calibrationStarter(model, variants, query.variant, calibrations, onStart),
      auditStarter(model, variants, query.variant),
    ),
    history.element,
  ];
}

/** The model's jobs, kept up to date until `signal` ends the visit. */
function jobHistory(model, signal) {
  const [list, errors, footer] = [h("ul.jobs"), h("div.errors"), h("div.actions")];
  const items = new Map();
  const older = h("button", { onclick: showOlder }, "Show older jobs");
  let limit = PAGE;
  let timer;

  function showOlder() {
    limit = Math.min(MOST, limit + PAGE);
    refresh();
  }

  // An item stays in place between polls, so that it keeps the focus.
  function show({ items: jobs, next_cursor }) {
    for (const job of jobs) {
      if (!items.has(job.id)) items.set(job.id, jobItem(refresh));
      items.get(job.id).update(job);
    }
    const elements = jobs.map((job) => items.get(job.id).element);
    const isInPlace = (element, index) => element === list.children[index];
    if (elements.length !== list.children.length || !elements.every(isInPlace)) fill(list, elements);
    if (!jobs.length) fill(footer, note("This model has had no jobs yet. Start one above."));
    else if (!next_cursor || limit === MOST) fill(footer);
    else if (!older.isConnected) fill(footer, older);
  }

  const refresh = latest(async () => {
    clearTimeout(timer);
    if (signal.aborted) return;
    const page = await get("jobs", { model_id: model.id, limit }).catch(
      (error) => void fill(errors, failure(error)),
    );
    if (page) {
      fill(errors);
      show(page);
    }
    timer = setTimeout(refresh, page?.items.some(isActive) ? BUSY_MS : IDLE_MS);
  });
  return { refresh, element: card("History", errors, list, footer) };
}
