// Numbers as the API's own sentences write them. A figure that is held against a threshold is rounded down,
// so that a validity of 94.99% never reads as 95%.

import { worded } from "./meanings.js";

export const formatter = (options) => new Intl.NumberFormat("en-US", options).format;
const down = { roundingMode: "floor" };

/** Without the error that a sum or a product of floats leaves, so that shares which add up to 1 give 1. */
export const tidy = (number) => Number(number.toPrecision(12));

export const exact = formatter({ maximumSignificantDigits: 17 });
export const amount = formatter({
  maximumSignificantDigits: 6,
  maximumFractionDigits: 2,
  roundingPriority: "morePrecision",
});
export const figure = formatter({ minimumSignificantDigits: 3, maximumSignificantDigits: 3, ...down });
const tenths = formatter({ style: "percent", maximumFractionDigits: 1, ...down });
export const percent = (share) => tenths(tidy(share));
export const rate = formatter({ style: "percent", maximumFractionDigits: 3 });
export const tickPercent = formatter({ style: "percent", maximumFractionDigits: 1 });

export const time = (text) =>
  new Date(text).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });
/** A date such as 2026-03-01, which is the same day in every time zone. */
export const day = (text) =>
  new Date(text).toLocaleDateString("en-GB", { dateStyle: "medium", timeZone: "UTC" });
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const count = (number, noun) => `${amount(number)} ${noun}${number === 1 ? "" : "s"}`;
export const listed = (items) => new Intl.ListFormat("en-GB").format(items);
export const labelOf = (feature) => (feature.label ? capital(feature.label) : feature.name);

/** Stored advice may name a feature that a later revision dropped. */
export const featureOf = (model, name) =>
  worded(model, model.features.find((each) => each.name === name) ?? { name });
export const labelsOf = (model, names) => names.map((name) => labelOf(featureOf(model, name)));

/** What an object holds under a name that a user chose, which may be that of a built-in property. */
export const own = (object, name) => (object && Object.hasOwn(object, name) ? object[name] : undefined);

export const CURRENCIES = new Set(Intl.supportedValuesOf("currency"));

const isPercentage = (unit) => unit === "percent" || unit === "share";
const brief = formatter({
  maximumSignificantDigits: 4,
  maximumFractionDigits: 2,
  roundingPriority: "morePrecision",
});
const inPercent = (number, unit) => brief(unit === "share" ? number * 100 : number);

function withUnit(number, unit) {
  if (CURRENCIES.has(unit))
    return formatter({ style: "currency", currency: unit, trailingZeroDisplay: "stripIfInteger" })(number);
  if (isPercentage(unit)) return `${inPercent(number, unit)}%`;
  if (unit === "months" || unit === "years") return count(number, unit.slice(0, -1));
  return unit ? `${amount(number)} ${unit}` : amount(number);
}

export const money = (number, currency) => withUnit(number, currency);

/** The size of a change. That of a percentage is in percentage points. */
export const difference = (number, unit) =>
  isPercentage(unit) ? `${inPercent(number, unit)} percentage points` : withUnit(number, unit);

export const signed = (number, unit) => `${number < 0 ? "−" : "+"}${difference(Math.abs(number), unit)}`;

export function valueOf(feature, value) {
  if (value === null) return "missing";
  const hasAmounts = !feature.values || feature.unit;
  const isAmount = typeof value === "number" && hasAmounts && !feature.special_values?.includes(value);
  return own(feature.value_labels, value) ?? (isAmount ? withUnit(value, feature.unit) : String(value));
}

/** The values that a feature, a range or a condition on that feature allows. */
export function rangeOf(feature, { min, max, values } = feature) {
  const write = (value) => valueOf(feature, value);
  if (values) return values.map(write).join(", ");
  if (min != null && min === max) return `only ${write(min)}`;
  if (min != null && max != null) return `${write(min)} to ${write(max)}`;
  return min != null ? `at least ${write(min)}` : max != null ? `at most ${write(max)}` : "any";
}

export const normName = (norm) => norm.replace("l", "ℓ").replace("inf", "∞");

export const LANGUAGES = { en: "English", es: "Spanish", de: "German" };

export const SOURCES = {
  neighborhood: "Noisy copies",
  variants: "Variants",
  uniform: "Uniform law",
  truncated_gaussian: "Truncated Gaussian law",
};

/** Those of the settings that are given, each in a few words. */
export function settingsInWords(settings) {
  const { source, target_validity, tau, theta, sigma, spread, norm, months, soonest, tolerance } = settings;
  const constrained = Object.keys(settings.constraints ?? {}).length;
  return [
    target_validity && `promise of ${percent(target_validity)}`,
    source && `scores from ${(SOURCES[source] ?? source).toLowerCase()}`,
    tau && `τ = ${amount(tau)}`,
    theta && `θ = ${amount(theta)}`,
    sigma != null && (source ?? "neighborhood") === "neighborhood" && `σ = ${amount(sigma)}`,
    spread && `spread ${amount(spread)}`,
    norm && `${normName(norm)} cost`,
    settings.tier && `tier ${settings.tier}`,
    months != null && `${soonest ? "soonest within " : ""}${count(months, "month")}`,
    tolerance != null && `${percent(tolerance)} room to overshoot`,
    settings.max_changes != null && `at most ${count(settings.max_changes, "change")}`,
    settings.counteroffers > 0 && count(settings.counteroffers, "counteroffer"),
    settings.max_cost != null && `a cost of at most ${amount(settings.max_cost)}`,
    constrained > 0 && `tighter limits on ${count(constrained, "feature")}`,
  ].filter(Boolean);
}

export const settingsLine = (settings) => settingsInWords(settings).join(" · ");
