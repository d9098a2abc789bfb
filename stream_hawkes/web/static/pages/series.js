import { Chart, earlierLine, interval, line, timeAxis } from "../charts.js";
import { h, show } from "../dom.js";
import * as format from "../format.js";
import * as parts from "../parts.js";

// How many bins of history a view shows, and at most how many of the forecast.
const VIEWS = { "": ["Recent", 144, 72], all: ["All", Infinity, Infinity] };

export function seriesPage({ params, signal, refresh }) {
  const id = params.get("id");
  let view = params.get("view") === "all" ? "all" : "";
  const heading = h("div.subject-head");
  const tiles = h("div.tiles");
  const counts = new Chart("Counts in each bin, observed and forecast", 340, signal);
  const stimulus = new Chart("Stimulus in each bin", 170, signal);
  const stimulusCard = h(
    "section.card",
    parts.cardHead("Stimulus", "What drives it from outside"),
    stimulus.element,
  );
  const countsHint = h("span");
  const below = h("div.halves");
  const labels = Object.fromEntries(Object.entries(VIEWS).map(([name, [label]]) => [name, label]));
  const actions = h(
    "div.actions",
    parts.choice("Period", labels, view, (chosen) =>
      refresh(parts.query({ id, view: (view = chosen) })),
    ),
    parts.csvLink(`api/series.csv?${parts.query({ id })}`),
  );

  function update(series, status) {
    const kind = series.series_id.startsWith("#")
      ? "Posts and forwards with this tag"
      : "Volume series";
    show(
      heading,
      h("h1", { dir: "auto" }, series.series_id),
      h("div.meta", parts.badge("Spike", series.alert), h("span", kind)),
    );
    show(tiles, figures(series));
    show(
      countsHint,
      `In each ${format.period(series.bin_s)}. A gap is a missing bin, and a shaded span a spike.`,
    );
    stimulusCard.hidden = !series.stimulus.length;
    draw(counts, stimulus, series, VIEWS[view]);
    const words = h(
      "div.prose",
      explain(series).map((text) => text && h("p", text)),
    );
    show(
      below,
      h("section.card", parts.cardHead("The fit in plain words"), words),
      parts.alertsCard(series.alerts, status.clock, "It has had no spike lately."),
    );
  }

  const countsCard = h(
    "section.card",
    parts.cardHead("Counts", countsHint, actions),
    counts.element,
  );
  return {
    element: h("div.stack", heading, tiles, countsCard, stimulusCard, below),
    url: () => `api/series?${parts.query({ id })}`,
    update,
  };
}

function figures({ bin_s, window_s, start, count, usual, next, forecast }) {
  const latest = parts.tile(
    `Latest ${format.period(bin_s)}`,
    format.count(count.at(-1)),
    format.moment(start + (count.length - 1) * bin_s, bin_s),
  );
  if (!forecast) return latest;
  return [
    latest,
    next !== null &&
      parts.tile(
        `Next ${format.period(window_s)}`,
        format.count(next),
        `usually ${format.count(usual)}`,
      ),
    parts.tile(
      `Total over ${format.duration(forecast.count.length * bin_s)}`,
      format.count(forecast.total),
      `80% from ${format.count(forecast.total_low)} to ${format.count(forecast.total_high)}`,
    ),
  ];
}

function draw(counts, stimulus, series, [, binsBack, binsAhead]) {
  const { bin_s, forecast } = series;
  const binOf = (time) => Math.round((time - series.start) / bin_s);
  const first = Math.max(series.count.length - binsBack, 0);
  const end = Math.max(
    series.count.length,
    forecast ? binOf(forecast.as_of) + Math.min(forecast.count.length, binsAhead) : 0,
  );
  const bins = Array.from({ length: end - first }, (_, index) => first + index);
  const times = bins.map((bin) => series.start + bin * bin_s);
  const from = (time, values) => bins.map((bin) => values[bin - binOf(time)] ?? null);
  const x = timeAxis(bin_s);

  const lines = [
    ...series.earlier.map(earlierLine),
    line("Observed", "seen", { width: 1.5, fill: "seen-area" }),
  ];
  const data = [
    times,
    ...series.earlier.map((each) => from(each.as_of, each.count)),
    from(series.start, series.count),
  ];
  if (forecast) {
    lines.push(line("Forecast", "forecast", { dash: [6, 5] }), ...interval());
    data.push(...["count", "low", "high"].map((name) => from(forecast.as_of, forecast[name])));
  }
  const latest = series.start + (series.count.length - 1) * bin_s;
  const spans = series.alerts.map((alert) => ({
    at: alert.started_at - bin_s / 2,
    until: (alert.under_way ? latest : alert.time) + bin_s / 2,
    colour: "alert-span",
  }));
  counts.draw({ x, series: lines, data, band: Boolean(forecast), marks: spans });

  if (!series.stimulus.length) return;
  stimulus.draw({
    x,
    series: [
      line("Observed", "baseline", { width: 1.5 }),
      line(forecast?.planned_bins ? "Planned or forecast" : "Forecast", "baseline", {
        width: 1.5,
        dash: [6, 5],
      }),
    ],
    data: [
      times,
      from(series.start, series.stimulus),
      from(forecast?.as_of, forecast?.stimulus ?? []),
    ],
  });
}

function explain({ bin_s, stimulus, forecast }) {
  if (!forecast) return ["It has too little history for a fit yet."];
  const { eta, mu, branching_factor, endogenous_response, viral_potential } = forecast.hip;
  const echo =
    branching_factor >= 1
      ? `Every 100 counts bring ${format.count(100 * branching_factor)} more in later bins, so it is feeding itself.`
      : branching_factor < 0.01
        ? "Its counts bring almost no further ones."
        : `Every 100 counts bring ${format.count(100 * branching_factor)} more in later bins, and ${format.count(100 * (endogenous_response - 1))} once those have had their own effect.`;
  const inAll = branching_factor < 1 ? `, and ${format.rate(viral_potential)} in all` : "";
  return [
    `The fit puts its steady background at ${format.rate(eta)} in each ${format.period(bin_s)}. ${echo}`,
    stimulus.length > 0 && `One more unit of stimulus brings ${format.rate(mu)} at once${inAll}.`,
    "The forecast also follows its daily and weekly rhythm where it has one, and is corrected by how earlier forecasts fared.",
  ];
}
