// A notice to a synthetic applicant, which follows a creditor and a wording while they are typed.

import { compute } from "../api.js";
import { checkField } from "../controls.js";
import { fill, h } from "../dom.js";
import { latest } from "../latest.js";
import { pageFrame } from "../printable.js";
import { callout, card, note } from "../widgets.js";
import { errorText } from "../words.js";
import { holdList } from "./holds.js";

// A preview is set in type, so it waits until the typing has paused this long.
const REST_MS = 400;

const SAMPLE_REPORT = {
  agency: { name: "Credit agency", address: ["Street", "Town"], phone: "555-0100" },
  score: 600,
  score_min: 300,
  score_max: 850,
  score_date: new Date().toISOString().slice(0, 10),
  key_factors: ["First key factor", "Second key factor"],
};

/** Return `{element, refresh}`. `shown` has the `language` to write in, and `hasReport`. */
export function previewCard(model, definition, shown, signal) {
  const [messages, page] = [h("div.stack", { "aria-live": "polite" }), h("div")];
  let [timer, src] = [];
  function showPage(html) {
    const scrolled = page.firstChild?.contentWindow?.scrollY ?? 0;
    URL.revokeObjectURL(src);
    src = html && URL.createObjectURL(new Blob([html], { type: "text/html" }));
    // A new frame, unlike a new address in the old one, adds nothing to the browser's history.
    fill(
      page,
      src &&
        pageFrame("Preview", { src, onload: ({ target }) => target.contentWindow.scrollTo(0, scrolled) }),
    );
  }
  const update = latest(async (isStale) => {
    const { creditor, letter = {} } = definition;
    if (!creditor?.name || !creditor.jurisdiction) {
      showPage(null);
      return void fill(messages, note("Give your name and your jurisdiction to see a notice."));
    }
    const credit_report = shown.hasReport ? SAMPLE_REPORT : undefined;
    const request = { model_id: model.id, creditor, letter, language: shown.language, credit_report };
    const { html, holds, error } = await compute("letters/preview", request).catch((error) => ({ error }));
    if (isStale() || signal.aborted) return;
    fill(
      messages,
      error ? callout("bad", errorText(error)) : holdList(model, holds, "A notice like this would be held."),
    );
    if (!error) showPage(html);
  });
  function refresh() {
    clearTimeout(timer);
    timer = setTimeout(update, REST_MS);
  }
  signal.addEventListener("abort", () => URL.revokeObjectURL(src));
  update();
  const report = checkField(shown, "hasReport", { label: "With a credit report" });
  report.addEventListener("input", refresh);
  return { refresh, element: h("div.preview", card(["Preview", report], messages, page)) };
}
