// What the views need to know of calibrations.

import { badge } from "../widgets.js";

/** The validity that a point can promise: its lower bound, rounded down to a tenth of a percent. */
export const promiseOf = (point) => Math.floor(point.validity_lower_bound * 1000) / 1000;
export const bestPromise = (calibration) => Math.max(...calibration.result.points.map(promiseOf));

/** The point that the service uses for a target: that of the largest τ whose bound reaches it. */
export const pointFor = (points, validity) => points.find((point) => point.validity_lower_bound >= validity);

/** The newest current calibration, and by preference one that agrees with the model's defaults. */
export function usualCalibration(model, calibrations) {
  const current = calibrations.filter((calibration) => calibration.current);
  const agrees = ({ settings }) =>
    ["source", "theta", "sigma", "norm"].every(
      (name) => (model.defaults[name] ?? settings[name]) === settings[name],
    );
  return current.find(agrees) ?? current[0];
}

export function calibrationBadge(calibration) {
  if (!calibration) return badge("None");
  return calibration.current ? badge("Current", "good") : badge("Not current", "warn");
}
