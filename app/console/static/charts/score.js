import { svg } from "../dom.js";
import { amount, score } from "../format.js";
import { bottomAxis, chart, flag, line, scale } from "./frame.js";

const TRACK = 52;

/** The score before and, if there is advice, after it, against the cutoff. */
export function scoreChart(before, after, cutoff) {
  const [now, advised] = [`Now ${score(before, cutoff)}`, after !== null && `Advice ${score(after, cutoff)}`];
  const label = ["Score", now, advised, `Cutoff ${amount(cutoff)}`].filter(Boolean).join(". ");
  const tone = (value) => (value >= cutoff ? "approved" : "declined");
  return chart(label, 96, (width) => {
    // The axis depends on the applicant only, so it stands still while a slider moves.
    const x = scale([Math.max(0, 1 - 1.25 * (1 - Math.min(before, cutoff))), 1], [12, width - 12], 60);
    const zone = (kind, from, to) =>
      svg(`rect.zone.${kind}`, { x: from, y: TRACK - 9, width: to - from, height: 18 });
    const dot = (value) => svg(`circle.dot.${tone(value)}`, { cx: x(value), cy: TRACK, r: 7 });
    const isCrowded = advised && x(after) - x(before) < 125;
    return [
      zone("declined", x.start, x(cutoff)),
      zone("approved", x(cutoff), x.end),
      bottomAxis(x, TRACK + 9, amount),
      line("cutoff", x(cutoff), TRACK - 12, x(cutoff), TRACK + 12),
      flag("mark", x, cutoff, TRACK + 42, `Cutoff ${amount(cutoff)}`),
      advised && [line("move", x(before), TRACK, x(after), TRACK), dot(after)],
      advised && flag("mark.approved", x, after, TRACK - (isCrowded ? 34 : 18), advised),
      dot(before),
      flag(`mark.${tone(before)}`, x, before, TRACK - 18, now),
    ];
  });
}
