// What the charts share: a frame that is drawn at its real width, so that text keeps its size, and axes.

import { fill, h, svg } from "../dom.js";

/** `draw(width)` gives the marks. `label` says in words what the chart shows. */
export function chart(label, height, draw) {
  const picture = svg("svg", { role: "img", "aria-label": label, width: "100%", height });
  const frame = h("div.chart", picture);
  new ResizeObserver(
    ([{ contentRect }]) => contentRect.width && fill(picture, draw(contentRect.width)),
  ).observe(frame);
  return frame;
}

/** From values to pixels. The domain is widened to round numbers, which are its `ticks`. */
export function scale([low, high], [start, end], spacing) {
  const rough = (high - low || 1) / Math.max(2, Math.abs(end - start) / spacing);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough);
  const first = Math.floor(low / step + 1e-9);
  const steps = Math.max(1, Math.ceil(high / step - 1e-9) - first);
  const place = (value) => start + ((value / step - first) / steps) * (end - start);
  const ticks = Array.from({ length: steps + 1 }, (_, index) => (first + index) * step);
  return Object.assign(place, { ticks, start, end });
}

export const text = (kind, x, y, content, anchor = "middle") =>
  svg(`text.${kind}`, { x, y, "text-anchor": anchor }, content);
export const line = (kind, x1, y1, x2, y2) => svg(`line.${kind}`, { x1, y1, x2, y2 });

export function bottomAxis(x, y, format, title) {
  return [
    line("axis", x.start, y, x.end, y),
    x.ticks.map((tick) => [
      line("axis", x(tick), y, x(tick), y + 4),
      text("tick", x(tick), y + 17, format(tick)),
    ]),
    title && text("title", (x.start + x.end) / 2, y + 36, title),
  ];
}

/** With a grid line across `x` at each tick. */
export function leftAxis(y, x, format, title) {
  const turned = text("title", -(y.start + y.end) / 2, 11, title);
  turned.setAttribute("transform", "rotate(-90)");
  const rung = (tick) => [
    line("grid", x.start, y(tick), x.end, y(tick)),
    text("tick", x.start - 8, y(tick) + 4, format(tick), "end"),
  ];
  return [y.ticks.map(rung), turned];
}

/** A label at a place on `x`, turned inward near either end so that it is never cut off. */
export function flag(kind, x, value, y, content) {
  const at = x(value);
  return text(kind, at, y, content, at < x.start + 35 ? "start" : at > x.end - 35 ? "end" : "middle");
}

/** Each item is `[kind of mark, name]`. */
export const legend = (...items) =>
  h(
    "ul.legend",
    items.map(([kind, name]) => h("li", h(`i.${kind}`), name)),
  );
