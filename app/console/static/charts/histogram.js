import { svg } from "../dom.js";
import { amount, percent, score, tickPercent } from "../format.js";
import { bottomAxis, chart, flag, leftAxis, line, scale } from "./frame.js";

const HEIGHT = 210;

/** The scores behind a risk, from the `histogram` of /v1/risk. */
export function histogramChart({ histogram: bins, approved_share }, cutoff) {
  const label = `Histogram of scores. ${percent(approved_share)} are at or above the cutoff of ${amount(cutoff)}.`;
  const [low, high] = [Math.min(bins[0].min, cutoff), Math.max(bins.at(-1).max, cutoff)];
  const margin = (high - low) / 50;
  return chart(label, HEIGHT, (width) => {
    const x = scale([Math.max(0, low - margin), Math.min(1, high + margin)], [56, width - 14], 44);
    const y = scale([0, Math.max(...bins.map((bin) => bin.share))], [HEIGHT - 40, 22], 32);
    const bar = ({ min, max, share }) => {
      const height = Math.max(1.5, y.start - y(share));
      const box = { x: x(min), y: y.start - height, width: Math.max(1, x(max) - x(min) - 1), height };
      const title = svg("title", `${score(min, cutoff)} to ${score(max, cutoff)}: ${tickPercent(share)}`);
      return svg(`rect.bar.${min >= cutoff ? "approved" : "declined"}`, box, title);
    };
    return [
      leftAxis(y, x, tickPercent, "Share of scores"),
      bins.map(bar),
      bottomAxis(x, y.start, amount, "Score"),
      line("cutoff", x(cutoff), y.start, x(cutoff), 18),
      flag("mark", x, cutoff, 12, `Cutoff ${amount(cutoff)}`),
    ];
  });
}
