// The letter for stored advice, and a notice as it was issued.

import { addressOf, go } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { LANGUAGES, day, time } from "../format.js";
import { printable } from "../printable.js";
import { callout, empty, field, heading, select } from "../widgets.js";
import { issuingCard } from "./issuing.js";

const whose = ({ reference }) => (reference ? ` for ${reference}` : "");
const button = (view, query, text) => h("a.button", { href: addressOf(view, query) }, text);

export async function letterView({ models, query, signal, mayManage }) {
  const path = `counterfactuals/${encodeURIComponent(query.id)}`;
  const [record, issued] = await Promise.all([get(path), get("letters", { counterfactual_id: query.id })]);
  const model = models.find(({ id }) => id === record.model_id);
  const language = query.language ?? record.settings.language ?? "en";
  const source = `${path}/letter?${new URLSearchParams({ format: "html", language })}`;
  const page = await printable("Letter", source, [source, `letter-${record.id}.html`], signal).catch(
    (error) => {
      if (error.code !== "letter_held") throw error;
      return { refusal: error, elements: empty("This letter is held") };
    },
  );
  const onchange = ({ target }) => go("letter", { ...query, language: target.value });
  const tools = h(
    "div.actions",
    field("Language", select(Object.entries(LANGUAGES), language, { onchange })),
    button("explain", { model: model.id, advice: record.id }, "Back to the applicant"),
    button("applicant", { model: model.id, id: record.id }, "Their history"),
    page.buttons,
  );
  const issuing =
    record.status === "already_approved"
      ? callout("plain", "The model approves this applicant, so no notice of a decline is due.")
      : issuingCard(model, record, { language, issued: issued.items, refusal: page.refusal, mayManage });
  return [
    heading("Letter", `The advice${whose(record)} was stored on ${time(record.created_at)}.`, tools),
    h("div.split.top", h("div.stack", page.elements), issuing),
  ];
}

export async function noticeView({ query, signal }) {
  const path = `letters/${encodeURIComponent(query.id)}`;
  const letter = await get(path);
  const pdf = [`${path}/document?format=pdf`, `notice-${letter.id}.pdf`];
  const page = await printable("Notice", `${path}/document?format=html`, pdf, signal);
  const back = button(
    "applicant",
    { model: letter.model_id, id: letter.counterfactual_id },
    "Back to the applicant",
  );
  const lead = `The notice${whose(letter)} was issued on ${day(letter.issued_on)}. Download gives its PDF.`;
  return [
    heading("Notice", lead, h("div.actions", back, page.buttons)),
    letter.release && callout("plain", `Released by ${letter.release.client}: ${letter.release.note}`),
    page.elements,
  ];
}
