import { histogramChart } from "../charts/histogram.js";
import { fill, h } from "../dom.js";
import { amount, featureOf, figure, labelOf, percent } from "../format.js";
import { latest } from "../latest.js";
import { scoreFigure, scoringOf } from "../scoring.js";
import { badge, callout, failure, figures, note, statusBadge, warnings } from "../widgets.js";
import { plain } from "../words.js";
import { failedPolicy, isAboutRisk } from "./advice.js";
import { assess } from "./assessing.js";
import { keptFor } from "./kept.js";
import { RowForm } from "./row-form.js";

/** A counterfactual to edit and score. It follows the advice until the user changes it. */
export class OwnPlan {
  #model;
  #isAnalyst;
  #answer;
  #form;
  #isEdited = false;
  #result = h("div.stack");
  #score = latest((isStale) => this.#showScore(isStale));

  constructor(model, isAnalyst) {
    [this.#model, this.#isAnalyst] = [model, isAnalyst];
    this.#form = new RowForm(model.features, "counterfactual", () => this.#setEdited(true));
    const reset = h(
      "div.actions",
      h("button", { onclick: () => this.#setEdited(false) }, "Back to the advice"),
    );
    const body = h("div.halves", h("div.stack", this.#form.element, reset), this.#result);
    const summary = h(
      "summary",
      h("h2", "Score a plan of your own"),
      note("Edit the advice, and see whether it still holds."),
    );
    this.element = h("details.card", { ontoggle: () => this.#refresh() }, summary, body);
    const { plan } = keptFor(model);
    if (plan) [this.#form.texts, this.#isEdited, this.element.open] = [plan, true, true];
  }

  follow(answer) {
    this.#answer = answer;
    this.#refresh();
  }

  /** The edits were for an applicant who is gone. */
  forget() {
    [this.#answer, this.#isEdited] = [null, false];
    delete keptFor(this.#model).plan;
  }

  #setEdited(isEdited) {
    this.#isEdited = isEdited;
    keptFor(this.#model).plan = isEdited ? this.#form.texts : undefined;
    this.#refresh();
  }

  #refresh() {
    if (!this.element.open || !this.#answer) return;
    if (!this.#isEdited) this.#form.write(this.#answer.counterfactual ?? this.#answer.input);
    this.#score();
  }

  async #showScore(isStale) {
    const answer = this.#answer;
    if (!answer) return;
    try {
      const assessment = await assess(answer, this.#form.read());
      if (isStale()) return;
      this.#form.blame();
      fill(this.#result, verdict(this.#model, assessment, answer, this.#isAnalyst));
    } catch (error) {
      if (!isStale())
        fill(
          this.#result,
          this.#form.blame(error.errors) ? note("Correct the marked values.") : failure(error, this.#score),
        );
    }
  }
}

function verdict(model, assessment, { cutoff, settings }, isAnalyst) {
  const { approved, robust, violations } = assessment;
  const scoring = scoringOf(model, cutoff);
  const broken = ({ feature: name, message }) => {
    const isFeature = model.features.some((feature) => feature.name === name);
    return callout("bad", isFeature && h("strong", `${labelOf(featureOf(model, name))}: `), plain(message));
  };
  const status = approved ? statusBadge(robust ? "robust" : "not_robust") : badge("Declined", "bad");
  return [
    h("p.verdict", { role: "status" }, status, violations.length > 0 && badge("Breaks a limit", "bad")),
    violations.map(broken),
    failedPolicy(model, assessment.failed_policy, "Fails"),
    figures(
      scoreFigure(scoring, assessment.score),
      isAnalyst && ["Risk", figure(assessment.risk), `τ = ${amount(settings.tau)}`],
      isAnalyst && ["Cost", assessment.cost === null ? "–" : figure(assessment.cost)],
      isAnalyst && ["Approving", percent(assessment.approved_share), "Of the scores"],
    ),
    isAnalyst && histogramChart(assessment, scoring),
    warnings(assessment.warnings.filter((warning) => isAnalyst || !isAboutRisk(warning))),
  ];
}
