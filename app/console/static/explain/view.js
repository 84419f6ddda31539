import { addressOf, reload } from "../address.js";
import { compute, get, getAll } from "../api.js";
import { fill, h } from "../dom.js";
import { latest } from "../latest.js";
import { remembered } from "../remembered.js";
import { card, choice, failure, heading, note } from "../widgets.js";
import { advice, alternatives, reasons, spread } from "./advice.js";
import { Applicant } from "./applicant.js";
import { assess } from "./assessing.js";
import { goalCard } from "./goal.js";
import { keptFor } from "./kept.js";
import { LetterCard } from "./letter.js";
import { offersCard } from "./offers.js";
import { OwnPlan } from "./own-plan.js";

const ALTERNATIVES = 2;
// Alternatives take several searches, so they wait until the controls have been still this long.
const REST_MS = 200;
// Without the analyst's controls, the model's own defaults are the goal.
const BY_DEFAULTS = { element: null, settings: () => ({}) };

export async function explainView({ model, query, signal }) {
  const mode = remembered(model, "analyst");
  if (query.analyst) mode.write(true);
  const isAnalyst = Boolean(mode.read());
  const [calibrations, record] = await Promise.all([
    isAnalyst && getAll(`models/${model.id}/calibrations`),
    otherApplicant(model, query.advice),
  ]);
  signal.throwIfAborted();
  const explanation = new Explanation(model, isAnalyst && { calibrations, query }, signal);
  // What the address asked for has now entered the page, and must not override later choices on a reload.
  history.replaceState(null, "", addressOf("explain", { model: model.id }));
  await explanation.start(record);
  function onchange({ target }) {
    mode.write(target.checked);
    reload();
  }
  return [
    heading(
      "Explain",
      "The smallest change that gets an applicant approved and keeps them so. Only a letter stores it.",
      choice({ checked: isAnalyst, onchange }, "Analyst's controls"),
    ),
    explanation.element,
  ];
}

/** Return the stored advice with this id, unless the page still has that very applicant. */
async function otherApplicant(model, adviceId) {
  const kept = keptFor(model);
  if (!adviceId || adviceId === kept.adviceId) return null;
  const record = await get(`counterfactuals/${encodeURIComponent(adviceId)}`);
  const letter = { reference: record.reference ?? undefined, language: record.settings.language ?? "en" };
  Object.assign(kept, { adviceId, letter, plan: undefined });
  return record;
}

/** The controls, and the answer that follows them. A part is dimmed while it shows an older answer. */
class Explanation {
  #model;
  #signal;
  #isAnalyst;
  #applicant;
  #goal;
  #ownPlan;
  #letter;
  #details;
  #answer = null;
  #parts = {
    advice: h("div.stack"),
    offers: h("div.stack"),
    spread: h("div.stack"),
    reasons: h("div.stack"),
    alternatives: h("div.stack"),
  };
  #askForAdvice = latest((isStale) => this.#showAdvice(isStale));
  #askForSpread = latest(() =>
    this.#complete("spread", async (answer) =>
      spread(this.#model, await assess(answer, answer.counterfactual ?? answer.input), answer),
    ),
  );
  #askForAlternatives = latest(() =>
    this.#complete("alternatives", async (answer) =>
      alternatives(this.#model, await this.#ask(ALTERNATIVES), answer, this.#isAnalyst),
    ),
  );

  /** `analysis` is false, or has the `calibrations` and the `query` for the analyst's controls. */
  constructor(model, analysis, signal) {
    [this.#model, this.#signal, this.#isAnalyst] = [model, signal, Boolean(analysis)];
    const lock = () => this.#update();
    const edit = () => {
      this.#ownPlan.forget();
      this.#update();
    };
    const next = () => {
      this.#letter.forget();
      edit();
    };
    this.#applicant = new Applicant(model, { lock, edit, next });
    this.#goal = analysis
      ? goalCard(model, analysis.calibrations, analysis.query, () => this.#update())
      : BY_DEFAULTS;
    this.#ownPlan = new OwnPlan(model, this.#isAnalyst);
    this.#letter = new LetterCard(model, () => this.#request(0));
    const parts = this.#parts;
    this.#details = h(
      "div.stack",
      { hidden: true },
      parts.offers,
      h("div.halves", card("Reasons for the decline", parts.reasons), this.#letter.element),
      card("Alternatives", parts.alternatives),
      this.#isAnalyst && card("Scores behind the risk", parts.spread),
      this.#ownPlan.element,
    );
    const answer = h("div.stack", this.#goal.element, card("Advice", parts.advice), this.#details);
    this.element = h("div.explain", this.#applicant.element, answer);
  }

  /** `record` is stored advice whose applicant to begin with, if any. */
  async start(record) {
    if (record) this.#applicant.take(record);
    else await this.#applicant.load();
    fill(this.#parts.advice, note("Searching…"));
    this.#update();
  }

  #update() {
    this.#answer = null;
    for (const part of Object.values(this.#parts)) part.ariaBusy = "true";
    this.#askForAdvice();
  }

  async #showAdvice(isStale) {
    try {
      const answer = await this.#ask(0);
      if (!isStale() && !this.#signal.aborted) this.#showAnswer(answer);
    } catch (error) {
      if (!isStale()) this.#showError(error);
    }
  }

  #showAnswer(answer) {
    this.#answer = answer;
    this.#applicant.form.blame();
    this.#applicant.form.showDerived(answer.input);
    this.#details.hidden = false;
    this.#show("advice", advice(this.#model, answer, this.#isAnalyst));
    this.#show("offers", offersCard(this.#model, answer));
    this.#show("reasons", reasons(this.#model, answer));
    if (this.#isAnalyst) this.#askForSpread();
    this.#ownPlan.follow(answer);
    this.#letter.follow(answer);
    if (!answer.changes.length)
      this.#show("alternatives", note("There is no advice to find alternatives to."));
    else setTimeout(() => this.#answer === answer && this.#askForAlternatives(), REST_MS);
  }

  #showError(error) {
    this.#details.hidden = true;
    const { form } = this.#applicant;
    if (!form.blame(error.errors))
      this.#show(
        "advice",
        failure(error, () => this.#update()),
      );
    else if (form.isComplete)
      this.#show("advice", failure(new Error("Correct the applicant's marked values.")));
    else this.#show("advice", note("Fill in the applicant's marked values."));
  }

  /** Fill a part that needs a request of its own, unless the answer has changed meanwhile. */
  async #complete(name, load) {
    const answer = this.#answer;
    const content = answer && (await load(answer).catch((error) => failure(error, () => this.#update())));
    if (answer && answer === this.#answer) this.#show(name, content);
  }

  #show(name, content) {
    fill(this.#parts[name], content).ariaBusy = null;
  }

  #ask(count) {
    return compute(
      "counterfactuals",
      { ...this.#request(count), store: false },
      this.#model.defaults.timeout_ms,
    );
  }

  /** For `count` alternatives, or with 0 for the advice and its reasons. */
  #request(count) {
    const settings = this.#goal.settings();
    return {
      ...settings,
      ...(count && { prove: false }),
      model_id: this.#model.id,
      input: this.#applicant.form.read(),
      constraints: this.#applicant.constraints({
        ...this.#model.defaults.constraints,
        ...settings.constraints,
      }),
      include_reasons: !count,
      alternatives: count,
    };
  }
}
