import { svg } from "../dom.js";
import { amount, figure, percent, tickPercent } from "../format.js";
import { bottomAxis, chart, flag, leftAxis, line, scale } from "./frame.js";

const HEIGHT = 340;

/** Validity and its lower bound against cost, with a point for each τ. A click on one calls `onPick`. */
export function curveChart(points, picked, onPick) {
  const bounded = points.filter((point) => point.validity_lower_bound > 0);
  const lowest = Math.min(
    0.95,
    ...points.map((point) => point.validity),
    ...bounded.map((point) => point.validity_lower_bound),
  );
  return chart(
    "Validity and its lower bound against cost. The table has the same figures.",
    HEIGHT,
    (width) => {
      const costs = points.map((point) => point.cost);
      const x = scale([Math.min(...costs), Math.max(...costs)], [58, width - 16], 60);
      const y = scale([lowest, 1], [HEIGHT - 42, 28], 40);
      const trace = (some, name) => some.map((point) => `${x(point.cost)},${y(point[name])}`);
      const bound = trace(bounded, "validity_lower_bound");
      const dot = (point) => {
        const center = { cx: x(point.cost), cy: y(point.validity) };
        return svg(
          "g.pickable",
          { onclick: () => onPick(point) },
          svg(
            "title",
            `τ = ${amount(point.tau)}: cost ${figure(point.cost)}, validity ${percent(point.validity)}`,
          ),
          svg("circle.reach", { ...center, r: 12 }),
          svg(point === picked ? "circle.point.picked" : "circle.point", {
            ...center,
            r: point === picked ? 7 : 4,
          }),
        );
      };
      return [
        leftAxis(y, x, tickPercent, "Validity after retraining"),
        bottomAxis(x, y.start, amount, "Mean cost of the advice"),
        svg("polygon.band", { points: [...trace(bounded, "validity"), ...bound.toReversed()].join(" ") }),
        svg("polyline.bound", { points: bound.join(" ") }),
        svg("polyline.validity", { points: trace(points, "validity").join(" ") }),
        line("cutoff", x(picked.cost), y.start, x(picked.cost), 18),
        flag("mark", x, picked.cost, 12, `τ = ${amount(picked.tau)}`),
        points.map(dot),
      ];
    },
  );
}
