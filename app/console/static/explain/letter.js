import { go } from "../address.js";
import { post } from "../api.js";
import { selectField, textField } from "../controls.js";
import { fill, h } from "../dom.js";
import { LANGUAGES } from "../format.js";
import { holdList } from "../letters/holds.js";
import { card, form, note } from "../widgets.js";
import { keptFor } from "./kept.js";

/** A letter is written from stored advice, so this stores what `request()` asks for and then opens it. */
export class LetterCard {
  #model;
  #request;
  #holds = h("div.stack");
  #place = h("div");

  constructor(model, request) {
    [this.#model, this.#request] = [model, request];
    this.element = card("Letter", this.#holds, this.#place);
    this.#showForm();
  }

  /** Start with no reference, since that was the last applicant's. */
  forget() {
    delete keptFor(this.#model).letter;
    this.#showForm();
  }

  /** A missing closing depends on the language that the form chooses, so the letter's own page reports it. */
  follow({ holds }) {
    fill(
      this.#holds,
      holdList(
        this.#model,
        holds.filter(({ code }) => code !== "closing_missing"),
      ),
    );
  }

  #showForm() {
    const [{ id, defaults }, kept] = [this.#model, keptFor(this.#model)];
    const choices = (kept.letter ??= { language: defaults.language ?? "en" });
    const open = async () => {
      const stored = await post(
        "counterfactuals",
        { ...this.#request(), ...choices, store: true },
        defaults.timeout_ms,
      );
      kept.adviceId = stored.id;
      go("letter", { model: id, id: stored.id });
    };
    const fields = h(
      "div.pair",
      textField(choices, "reference", { placeholder: "Such as the application's number" }),
      selectField(choices, "language", Object.entries(LANGUAGES)),
    );
    const lead = note(
      "The advice is stored first. You can find it again by its reference, under Applicants.",
    );
    fill(this.#place, form("Store the advice and open its letter", open, lead, fields));
  }
}
