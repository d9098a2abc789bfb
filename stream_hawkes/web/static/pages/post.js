import { AGE_AXIS, Chart, earlierLine, interval, line } from "../charts.js";
import { h, show } from "../dom.js";
import * as format from "../format.js";
import * as parts from "../parts.js";

export function postPage({ params, signal }) {
  const id = parts.query({ id: params.get("id") });
  const heading = h("div.subject-head");
  const tiles = h("div.tiles");
  const forwards = new Chart("Forwards so far and as forecast, by the post's age", 340, signal);
  const intensity = new Chart("Forwards an hour, by the post's age", 210, signal);
  const words = h("section.card");
  const history = h("div.halves");

  function update(post, status) {
    const latest = post.forecasts.at(-1);
    show(
      heading,
      h(post.text?.length > 160 ? "h1.long" : "h1", { dir: "auto" }, parts.postTitle(post)),
      about(post),
    );
    show(tiles, figures(post, latest));
    drawForwards(forwards, post);
    intensity.draw({
      x: AGE_AXIS,
      series: [
        line("Observed", "seen", { width: 1, fill: "seen-area", write: format.rate }),
        line("SEHP fit", "baseline", { write: format.rate }),
      ],
      data: [post.seen.ages_h.map(Math.sqrt), post.seen.rate, post.seen.intensity],
    });
    show(
      words,
      parts.cardHead("The fit in plain words"),
      h(
        "div.prose",
        explain(post, latest, status).map((text) => text && h("p", text)),
      ),
    );
    show(
      history,
      forecastsCard(post),
      parts.alertsCard(post.alerts, status.clock, "This post has not broken out."),
    );
  }

  const element = h(
    "div.stack",
    heading,
    tiles,
    h(
      "section.card",
      parts.cardHead(
        "Forwards",
        "In all, by the post's age. The early hours are stretched.",
        parts.csvLink(`api/post.csv?${id}`),
      ),
      forwards.element,
    ),
    h(
      "div.halves",
      h("section.card", parts.cardHead("Intensity", "Forwards an hour"), intensity.element),
      words,
    ),
    history,
  );
  return { element, url: () => `api/post?${id}`, update };
}

const about = (post) =>
  h(
    "div.meta",
    parts.badge("Breakout", post.alert),
    post.author && h("bdi.author", post.author),
    h("span", `posted ${format.moment(post.posted_at)}`),
    post.tags.map((tag) => h("a", { href: parts.seriesPage(`#${tag}`), dir: "auto" }, `#${tag}`)),
    parts.originalLink(post.url),
  );

const range = (forecast) =>
  `${format.count(forecast.low.at(-1))} to ${format.count(forecast.high.at(-1))}`;

function figures(post, latest) {
  const chances = Object.entries(latest?.chance_of_passing ?? {}).filter(
    ([size]) => size > post.forwards,
  );
  return [
    parts.tile("Forwards", format.count(post.forwards), `at ${format.age(post.age_h)} old`),
    parts.tile(
      "Intensity now",
      format.rate(post.intensity ?? post.seen.intensity.at(-1) ?? post.seen.rate.at(-1)),
      "forwards an hour",
    ),
    latest
      ? parts.tile(
          `Forecast for 48 h, made at ${format.age(latest.age_h)}`,
          format.count(latest.count.at(-1)),
          `80% from ${range(latest)}`,
        )
      : parts.tile("Forecast for 48 h", "–", "none yet"),
    chances
      .slice(0, 1)
      .map(([size, chance]) =>
        parts.tile(`Chance of passing ${format.count(+size)}`, format.percent(chance), "by 48 h"),
      ),
  ];
}

/** On the straight lines that the chart draws between the points, and null outside them. */
function between(ages, values, age) {
  const after = ages.findIndex((each) => each >= age);
  if (after <= 0) return age === ages[0] ? values[0] : null;
  const [from, at, to] = [ages[after - 1], age, ages[after]].map(Math.sqrt);
  const share = (at - from) / (to - from);
  return values[after - 1] + share * (values[after] - values[after - 1]);
}

const along = (forecast, values, age) =>
  between([forecast.age_h, ...forecast.ages_h], [forecast.observed, ...values], age);

function drawForwards(chart, { age_h, seen, forecasts }) {
  const latest = forecasts.at(-1);
  const earlier = forecasts.slice(0, -1);
  const ages = [
    ...new Set([...seen.ages_h, ...forecasts.flatMap((each) => [each.age_h, ...each.ages_h])]),
  ].sort((a, b) => a - b);
  const curve = (forecast, name) => ages.map((age) => along(forecast, forecast[name], age));
  const observed = ages.map((age) => between(seen.ages_h, seen.count, age));
  const series = [...earlier.map(earlierLine), line("Observed", "seen", { fill: "seen-area" })];
  const data = [ages.map(Math.sqrt), ...earlier.map((each) => curve(each, "count")), observed];
  if (latest) {
    series.push(line("Forecast", "forecast", { dash: [6, 5] }), ...interval());
    data.push(...["count", "low", "high"].map((name) => curve(latest, name)));
  }
  chart.draw({
    x: AGE_AXIS,
    series,
    data,
    band: Boolean(latest),
    marks: [{ at: Math.sqrt(age_h), label: "now" }],
  });
}

function explain(post, latest, status) {
  const partial =
    post.partial_history &&
    "Its history is partial: its start was not seen, or the input went silent during its life. The true count may be higher.";
  if (!latest) {
    return [
      `It has no fit yet. A post is fitted at set ages from ${format.duration(status.first_refit_s)} on, once it has ${status.min_forwards} forwards.`,
      partial,
    ];
  }
  const { v, alpha, beta } = latest.sehp;
  const offspring = alpha / beta;
  const direct = Math.min(
    ((v / beta) * -Math.expm1(-beta * latest.age_h)) / Math.max(latest.observed, 1),
    1,
  );
  const credit =
    direct > 0.99
      ? "nearly all of them to the post itself"
      : `${format.percent(direct)} of them to the post itself and the rest to earlier forwards`;
  const outlook =
    offspring >= 1 ? "at that age it was feeding itself" : "it fades unless something new lifts it";
  const spread =
    offspring < 0.01
      ? "Its forwards bring almost no further ones"
      : `Every 100 forwards bring ${format.count(100 * offspring)} more`;
  return [
    `At ${format.age(latest.age_h)} old it had ${format.plural(latest.observed, "forward")}. The fit credits ${credit}.`,
    `${spread}, so ${outlook}. Attention halves in ${format.age(Math.LN2 / beta)} when nothing renews it.`,
    latest.model !== "sehp" &&
      "The forecast also draws on the audience's daily rhythm and on how earlier posts grew, so it can differ from this fit.",
    post.forwards > Math.ceil(along(latest, latest.high, Math.max(post.age_h, latest.ages_h[0]))) &&
      "It has since run ahead of that forecast's interval. The next forecast takes this in.",
    partial,
  ];
}

function forecastsCard({ forecasts }) {
  const row = (each) => [
    format.age(each.age_h),
    format.count(each.observed),
    h("strong", format.count(each.count.at(-1))),
    range(each),
  ];
  return h(
    "section.card",
    parts.cardHead("Forecasts for 48 h"),
    forecasts.length
      ? parts.table(
          ["Made at", "Forwards", "Forecast", "80% interval"],
          forecasts.toReversed().map(row),
        )
      : parts.empty("None yet", "Each forecast is listed here as it is made."),
  );
}
