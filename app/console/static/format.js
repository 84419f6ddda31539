// Numbers as the API's own sentences write them. A figure that is held against a threshold is rounded down,
// so that a score of 0.6999 never reads as the cutoff of 0.7.

const formatter = (options) => new Intl.NumberFormat("en-US", options).format;
const down = { roundingMode: "floor" };

export const exact = formatter({ maximumSignificantDigits: 17 });
export const amount = formatter({
  maximumSignificantDigits: 6,
  maximumFractionDigits: 2,
  roundingPriority: "morePrecision",
});
export const figure = formatter({ minimumSignificantDigits: 3, maximumSignificantDigits: 3, ...down });
export const percent = formatter({ style: "percent", minimumFractionDigits: 1, ...down });
export const tickPercent = formatter({ style: "percent", maximumFractionDigits: 1 });

/** With enough decimals to tell it from the cutoff. */
export function score(probability, cutoff) {
  const digits = Math.min(8, Math.max(3, exact(cutoff).length - 2));
  return formatter({ minimumFractionDigits: digits, maximumFractionDigits: digits, ...down })(probability);
}

export const signed = (number) => `${number < 0 ? "−" : "+"}${amount(Math.abs(number))}`;
export const time = (text) =>
  new Date(text).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const count = (number, noun) => `${amount(number)} ${noun}${number === 1 ? "" : "s"}`;
export const labelOf = (feature) => (feature.label ? capital(feature.label) : feature.name);
export const featureOf = (model, name) => model.features.find((feature) => feature.name === name);

export function valueOf(feature, value) {
  if (value === null) return "missing";
  return feature.values ? String(value) : amount(value);
}

export const normName = (norm) => norm.replace("l", "ℓ").replace("inf", "∞");

export const SOURCES = {
  neighborhood: "Noisy copies",
  variants: "Variants",
  uniform: "Uniform law",
  truncated_gaussian: "Truncated Gaussian law",
};

/** The settings that a calibration was measured with, in a line. */
export function settingsLine({ source, theta, sigma, spread, norm, max_changes }) {
  const width = { neighborhood: `σ = ${amount(sigma)}`, variants: null };
  const parts = [
    SOURCES[source] ?? source,
    `θ = ${amount(theta)}`,
    source in width ? width[source] : `spread ${spread}`,
  ];
  return [
    ...parts,
    `${normName(norm)} cost`,
    max_changes != null && `at most ${count(max_changes, "change")}`,
  ]
    .filter(Boolean)
    .join(" · ");
}
