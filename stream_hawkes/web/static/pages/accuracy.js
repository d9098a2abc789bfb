import { Chart, line } from "../charts.js";
import { h, show } from "../dom.js";
import * as format from "../format.js";
import * as parts from "../parts.js";

const percent = format.finePercent;
const MODELS = [
  ["published", "Published", "forecast", { width: 2.5 }],
  ["sehp", "SEHP", "baseline", {}],
  ["no_growth", "No growth", "muted", { dash: [5, 5] }],
];

export function accuracyPage({ signal }) {
  const errors = new Chart("Mean error by the post's age at the forecast", 260, signal);
  const hits = new Chart("Share within 20% by the post's age at the forecast", 260, signal);
  const charts = h(
    "div.halves",
    h(
      "section.card",
      parts.cardHead("Mean error", "By the post's age at the forecast. Lower is better."),
      errors.element,
    ),
    h(
      "section.card",
      parts.cardHead(
        "Within 20% of the truth",
        "By the post's age at the forecast. Higher is better.",
      ),
      hits.element,
    ),
  );
  const tiles = h("div.tiles");
  const details = h("section.card");
  const topics = h("div.tiles");

  function update({ ages, series }) {
    topics.hidden = !series;
    show(topics, series && seriesTiles(series));
    charts.hidden = tiles.hidden = !ages.length;
    if (!ages.length) {
      const why =
        "A forecast is scored once the truth has arrived: first when a post is 12 h old, and in full at 48 h. Posts with a partial history are left out.";
      return show(details, parts.empty("No post has been scored yet", why));
    }
    const main = ages.find((row) => row.age_h === 6) ?? ages[0];
    const against = (figure) =>
      `SEHP ${percent(main[`sehp_${figure}`])} · no\u00a0growth\u00a0${percent(main[`no_growth_${figure}`])}`;
    const at = `at ${format.age(main.age_h)}`;
    show(
      tiles,
      parts.tile(`Mean error ${at}`, percent(main.published_mape), against("mape")),
      parts.tile(`Within 20% ${at}`, percent(main.published_accuracy), against("accuracy")),
      parts.tile(`Inside the interval ${at}`, percent(main.coverage), "80% is right"),
      parts.tile(`Forecasts ${at}`, format.count(main.finished), "scored to 48 h"),
    );
    draw(errors, ages, "mape");
    draw(hits, ages, "accuracy");
    const three = (row, figure) =>
      MODELS.map(([model], index) =>
        h(index ? "span.hint" : "strong", percent(row[`${model}_${figure}`])),
      );
    show(
      details,
      parts.cardHead(
        "By age",
        "Means over posts and over each later hour up to 48 h",
        parts.csvLink("api/accuracy.csv"),
      ),
      parts.table(
        [
          "Age",
          "Mean error",
          "SEHP",
          "No growth",
          "Within 20%",
          "SEHP",
          "No growth",
          "Inside interval",
          "Forecasts",
        ],
        ages.map((row) => [
          format.age(row.age_h),
          ...three(row, "mape"),
          ...three(row, "accuracy"),
          percent(row.coverage),
          format.count(row.finished),
        ]),
      ),
    );
  }

  const hint =
    "How this stream's published post forecasts fared, against the paper's SEHP and against assuming no more growth";
  return {
    element: h(
      "div.stack",
      h("div.page-head", h("div", h("h1", "Accuracy"), h("p.hint", hint))),
      tiles,
      charts,
      details,
      topics,
    ),
    url: () => "api/accuracy",
    update,
  };
}

function draw(chart, ages, figure) {
  const places = ages.map((_, index) => index);
  const label = (place) => (ages[place] ? format.age(ages[place].age_h) : "");
  chart.draw({
    key: ages.map((row) => row.age_h).join(),
    x: {
      scale: { time: false, range: [-0.3, ages.length - 0.7] },
      axis: {
        splits: (plot) =>
          places.filter((place) => place % Math.ceil((54 * ages.length) / plot.width) === 0),
        values: (_, ticks) => ticks.map(label),
      },
      series: { label: "Age", value: (_, place) => label(place) },
    },
    series: MODELS.map(([, name, colour, style]) =>
      line(name, colour, { ...style, write: format.percent, points: { show: true, size: 6 } }),
    ),
    data: [places, ...MODELS.map(([model]) => ages.map((row) => row[`${model}_${figure}`]))],
    writeTick: format.percent,
  });
}

const seriesTiles = (series) => [
  parts.tile(
    "Topics: error in each bin",
    percent(series.published_error),
    `repeating the last day or week ${percent(series.repeat_error)}`,
  ),
  parts.tile("Topics: inside the interval", percent(series.coverage), "80% is right"),
  parts.tile("Topics: forecasts", format.count(series.finished), "scored in full"),
];
