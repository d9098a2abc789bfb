// uPlot charts in the page's colours, and sparklines.

import { h } from "./dom.js";
import * as format from "./format.js";

const colour = (name) => () =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const FONT = `12px ${getComputedStyle(document.body).fontFamily}`;

export function line(label, name, options = {}) {
  const { fill, write = format.count, ...rest } = options;
  return {
    label,
    stroke: colour(name),
    fill: fill && colour(fill),
    width: 2,
    pxAlign: 0,
    points: { show: false },
    value: (_, value) => (value === null || value === undefined ? "" : write(value)),
    ...rest,
  };
}

/** Earlier forecasts share one entry in the legend, and a wild one does not set the scale. */
export const earlierLine = (_, index) =>
  line("Earlier forecasts", "earlier", {
    width: 1,
    auto: false,
    write: () => "",
    class: index ? "unlisted" : null,
  });

/** The two edges of an interval. They must be the last two series of a chart that has `band`. */
export const interval = () => [
  line("80% interval", "forecast-edge", { width: 1, class: "band" }),
  line("to", "forecast-edge", { width: 1, class: "band-end" }),
];

// Most of what happens to a post happens early, so its age is drawn on a square-root scale.
export const AGE_AXIS = {
  scale: { time: false },
  axis: {
    splits(plot, _, __, last) {
      const gap = (last * 58) / plot.width;
      const roots = [1 / 60, 5 / 60, 0.25, 0.5, 1, 2, 3, 6, 12, 24, 36, 48]
        .map(Math.sqrt)
        .filter((root) => root <= last);
      return [
        0,
        ...roots.reduceRight(
          (kept, root) => (root > gap && !(kept[0] - root < gap) ? [root, ...kept] : kept),
          [],
        ),
      ];
    },
    values: (_, roots) => roots.map((root) => (root ? format.age(root ** 2) : "0")),
  },
  series: { label: "Age", value: (_, root) => (root === null ? "" : format.age(root ** 2)) },
};

export function timeAxis(binSeconds) {
  const tick = (time, step) => {
    const date = new Date(time * 1000);
    const timeZone = binSeconds >= 86_400 ? "UTC" : undefined;
    return step >= 86_400 || (!date.getHours() && !date.getMinutes())
      ? date.toLocaleDateString("en-GB", { day: "numeric", month: "short", timeZone })
      : date.toLocaleTimeString("en-GB", { hour: "2-digit", minute: "2-digit" });
  };
  return {
    zone:
      binSeconds >= 86_400 ? (time) => uPlot.tzDate(new Date(time * 1000), "Etc/UTC") : undefined,
    axis: { space: 70, values: (_, times, __, ___, step) => times.map((time) => tick(time, step)) },
    series: {
      label: "Time",
      value: (_, time) => (time === null ? "" : format.moment(time, binSeconds)),
    },
  };
}

export class Chart {
  #plot;
  #shape;
  #marks = [];

  /** `signal` aborts when the page is left. */
  constructor(description, height, signal) {
    this.element = h("div.chart", { role: "img", "aria-label": description });
    this.height = height;
    const resizes = new ResizeObserver(() => this.#plot?.setSize(this.#size()));
    resizes.observe(this.element);
    matchMedia("(prefers-color-scheme: dark)").addEventListener(
      "change",
      () => this.#plot?.redraw(),
      { signal },
    );
    signal.addEventListener("abort", () => {
      resizes.disconnect();
      this.#plot?.destroy();
    });
  }

  /**
   * The axes and series are kept until `key` or a label changes.
   * `marks` are vertical lines, or spans if they have an `until`: {at, until, label, colour}.
   */
  draw({ key = "", x, series, data, band = false, marks = [], writeTick = format.short }) {
    this.#marks = marks;
    const shape = key + series.map((each) => each.label);
    if (shape === this.#shape) return this.#plot.setData(data);
    this.#shape = shape;
    this.#plot?.destroy();
    const axis = {
      stroke: colour("muted"),
      font: FONT,
      ticks: { show: false },
      grid: { stroke: colour("grid"), width: 1 },
    };
    const options = {
      ...this.#size(),
      ...(x.zone && { tzDate: x.zone }),
      padding: [22, 20, 0, 0],
      cursor: { y: false, drag: { x: false }, points: { size: 7 } },
      scales: { x: x.scale ?? {}, y: { range: (_, __, top) => [0, top > 0 ? top * 1.15 : 1] } },
      axes: [
        { ...axis, size: 32, ...x.axis },
        { ...axis, size: 52, space: 34, values: (_, ticks) => ticks.map(writeTick) },
      ],
      series: [x.series, ...series],
      bands: band
        ? [{ series: [series.length, series.length - 1], fill: colour("forecast-band") }]
        : [],
      hooks: { drawAxes: [(plot) => this.#marks.forEach((mark) => drawMark(plot, mark))] },
    };
    this.#plot = new uPlot(options, data, this.element);
  }

  #size() {
    const width = this.element.clientWidth;
    return { width, height: Math.min(this.height, Math.max(width * 0.7, 150)) };
  }
}

function drawMark(plot, mark) {
  const { ctx, bbox } = plot;
  const right = bbox.left + bbox.width;
  const [from, to] = [mark.at, mark.until ?? mark.at].map((value) =>
    plot.valToPos(value, "x", true),
  );
  if (to < bbox.left || from > right) return;
  const left = Math.max(from, bbox.left);
  ctx.save();
  ctx.fillStyle = colour(mark.colour ?? "earlier")();
  ctx.fillRect(left, bbox.top, Math.max(Math.min(to, right) - left, uPlot.pxRatio), bbox.height);
  ctx.font = FONT.replace("12", 12 * uPlot.pxRatio);
  ctx.fillStyle = colour("muted")();
  ctx.textAlign = "center";
  ctx.textBaseline = "bottom";
  ctx.fillText(mark.label ?? "", left, bbox.top - 4 * uPlot.pxRatio);
  ctx.restore();
}

/** What was seen as a solid line and what is expected as a dashed one. Points are [x from 0 to 1, y]. */
export function sparkline(seen, expected) {
  const [width, height, margin] = [120, 40, 3];
  const top = Math.max(...[...seen, ...expected].map(([, y]) => y ?? 0)) || 1;
  const place = ([x, y]) =>
    [margin + x * (width - 2 * margin), height - margin - (y / top) * (height - 2 * margin)].map(
      (v) => v.toFixed(1),
    );
  const known = (point) => point && point[1] !== null;
  const path = (points) =>
    points
      .map((point, index) =>
        known(point) ? (known(points[index - 1]) ? "L" : "M") + place(point) : "",
      )
      .join("");
  const last = seen.findLast(known);
  const area = (points) =>
    points.length > 1 && `${path([[points[0][0], 0], ...points, [points.at(-1)[0], 0]])}Z`;
  const ahead = last ? [last, ...expected] : expected;
  return h(
    "svg.sparkline",
    { viewBox: `0 0 ${width} ${height}`, "aria-hidden": "true" },
    h("path.seen-area", { d: area(seen.map(([x, y]) => [x, y ?? 0])) }),
    h("path.expected-area", { d: area(ahead) }),
    h("path.expected", { d: path(ahead) }),
    h("path.seen", { d: path(seen) }),
    last && h("circle", { cx: place(last)[0], cy: place(last)[1], r: 2.5 }),
  );
}
