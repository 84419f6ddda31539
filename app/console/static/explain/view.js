import { getAll, post } from "../api.js";
import { usualCalibration } from "../calibration/choosing.js";
import { fill, h } from "../dom.js";
import { latest } from "../latest.js";
import { card, failure, heading, note } from "../widgets.js";
import { advice, alternatives, reasons, spread } from "./advice.js";
import { Applicant } from "./applicant.js";
import { assess } from "./assessing.js";
import { goalCard } from "./goal.js";
import { OwnPlan } from "./own-plan.js";

const ALTERNATIVES = 2;
// Alternatives take several searches, so they wait until the controls have been still this long.
const REST_MS = 200;

export async function explainView({ model, query, signal }) {
  const calibrations = await getAll(`models/${model.id}/calibrations`);
  const named = calibrations.find(({ id, current }) => current && id === query.calibration);
  const promise = Number(query.promise) || model.defaults.target_validity;
  const explanation = new Explanation(model, named ?? usualCalibration(model, calibrations), promise, signal);
  await explanation.start();
  return [
    heading(
      "Explain",
      "The smallest change that gets an applicant approved and keeps them so. Nothing here is stored.",
    ),
    explanation.element,
  ];
}

/** The controls, and the answer that follows them. A part is dimmed while it shows an older answer. */
class Explanation {
  #model;
  #signal;
  #applicant;
  #goal;
  #ownPlan;
  #details;
  #answer = null;
  #parts = {
    advice: h("div.stack"),
    spread: h("div.stack"),
    reasons: h("div.stack"),
    alternatives: h("div.stack"),
  };
  #askForAdvice = latest((isStale) => this.#showAdvice(isStale));
  #askForSpread = latest(() =>
    this.#complete("spread", async (answer) =>
      spread(await assess(answer, answer.counterfactual ?? answer.input), answer),
    ),
  );
  #askForAlternatives = latest(() =>
    this.#complete("alternatives", async (answer) => alternatives(await this.#ask(ALTERNATIVES), answer)),
  );

  constructor(model, calibration, promise, signal) {
    [this.#model, this.#signal] = [model, signal];
    this.#applicant = new Applicant(model, () => this.#update());
    this.#goal = goalCard(model, calibration, promise, () => this.#update());
    this.#ownPlan = new OwnPlan(model);
    const parts = this.#parts;
    this.#details = h(
      "div.stack",
      { hidden: true },
      h(
        "div.halves",
        card("Scores behind the risk", parts.spread),
        card("Reasons for the decline", parts.reasons),
      ),
      card("Alternatives", parts.alternatives),
      this.#ownPlan.element,
    );
    const answer = h("div.stack", this.#goal.element, card("Advice", parts.advice), this.#details);
    this.element = h("div.explain", this.#applicant.element, answer);
  }

  async start() {
    await this.#applicant.load();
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
    this.#show("advice", advice(this.#model, answer));
    this.#show("reasons", reasons(this.#model, answer));
    this.#askForSpread();
    this.#ownPlan.follow(answer);
    if (!answer.changes.length)
      this.#show("alternatives", note("There is no advice to find alternatives to."));
    else setTimeout(() => this.#answer === answer && this.#askForAlternatives(), REST_MS);
  }

  #showError(error) {
    this.#details.hidden = true;
    const retry = h("div.actions", h("button", { onclick: () => this.#update() }, "Try again"));
    const isInForm = this.#applicant.form.blame(error.errors);
    this.#show(
      "advice",
      isInForm ? failure(new Error("Correct the applicant's marked values.")) : [failure(error), retry],
    );
  }

  /** Fill a part that needs a request of its own, unless the answer has changed meanwhile. */
  async #complete(name, load) {
    const answer = this.#answer;
    const content = answer && (await load(answer).catch(failure));
    if (answer && answer === this.#answer) this.#show(name, content);
  }

  #show(name, content) {
    fill(this.#parts[name], content).ariaBusy = null;
  }

  #ask(count) {
    const settings = this.#goal.settings();
    return post("counterfactuals", {
      ...settings,
      model_id: this.#model.id,
      input: this.#applicant.form.read(),
      constraints: this.#applicant.constraints({
        ...this.#model.defaults.constraints,
        ...settings.constraints,
      }),
      include_reasons: Boolean(this.#model.reference_file_id) && !count,
      alternatives: count,
      store: false,
    });
  }
}
