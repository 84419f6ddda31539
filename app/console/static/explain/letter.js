import { addressOf, go } from "../address.js";
import { post } from "../api.js";
import { selectField, textField } from "../controls.js";
import { fill, h } from "../dom.js";
import { LANGUAGES } from "../format.js";
import { card, form, note, warnings } from "../widgets.js";

/** A letter is written from stored advice, so this stores what `request()` asks for and then opens it. */
export class LetterCard {
  #model;
  #request;
  #form;
  #place = h("div");

  constructor(model, request) {
    [this.#model, this.#request] = [model, request];
    this.element = card("Letter", this.#place);
    this.forget();
  }

  /** Start with no reference, since that was the last applicant's. */
  forget() {
    const { id, defaults } = this.#model;
    const choices = { language: defaults.language ?? "en", store: true };
    const open = async () => {
      const stored = await post("counterfactuals", { ...this.#request(), ...choices }, defaults.timeout_ms);
      go("letter", { model: id, id: stored.id });
    };
    const fields = h(
      "div.pair",
      textField(choices, "reference", { placeholder: "Such as the application's number" }),
      selectField(choices, "language", Object.entries(LANGUAGES)),
    );
    const lead = note("The advice is stored first, so that later audits check it.");
    this.#form = form("Store the advice and open its letter", open, lead, fields);
  }

  /** A missing closing depends on the language that the form chooses, so the letter's own page reports it. */
  follow({ holds }) {
    const causes = holds.filter(({ code }) => code !== "closing_missing");
    const review = h("a", { href: addressOf("edit", { model: this.#model.id }) }, "Review the features");
    if (causes.length)
      fill(
        this.#place,
        note("The letter is held: this advice must not go to the applicant."),
        warnings(causes, this.#model),
        causes.some(({ code }) => code === "unreviewed_feature") &&
          note(review, " that this advice changes, to get a letter for it."),
      );
    else if (!this.#form.isConnected) fill(this.#place, this.#form);
  }
}
