import { sparkline } from "../charts.js";
import { h, show } from "../dom.js";
import * as format from "../format.js";
import * as parts from "../parts.js";

// On a narrow screen the topics come below the posts.
const PAGE_SIZE = innerWidth > 980 ? 20 : 8;
const MOST_ROWS = 200;
const FILTERS = { "": "All", alerts: "Alerting", new: "New posts" };

export function risingPage({ params, refresh }) {
  const filters = { q: params.get("q") ?? "", only: params.get("only") ?? "" };
  let limit = PAGE_SIZE;
  const change = (changed) => refresh(parts.query(Object.assign(filters, changed)));
  const showMore = () => {
    limit = Math.min(2 * limit, MOST_ROWS);
    change({});
  };

  const summary = h("p.hint");
  const underWay = h("ul.under-way", { "aria-label": "Alerts under way" });
  const columns = h("div.columns");
  const search = h("input", {
    type: "search",
    value: filters.q,
    maxlength: 200,
    placeholder: "Search text, author, #tag or id",
    "aria-label": "Search",
    input: () => change({ q: search.value.trim() }),
  });
  const controls = h(
    "div.controls",
    search,
    parts.choice("Show", FILTERS, filters.only, (only) => change({ only })),
  );

  function update(board, status) {
    const filtered = filters.q || filters.only;
    const list = (rows, row, nothingYet) =>
      rows.length
        ? h("ol.rows", rows.map(row))
        : filtered
          ? parts.empty(
              "No match",
              "Search covers what is rising, and finds any other live post or series by its id.",
            )
          : parts.empty(...nothingYet);
    const more = (rows) =>
      rows.length === limit &&
      limit < MOST_ROWS &&
      h("button.more", { click: showMore }, "Show more");
    const csv = (name) =>
      parts.csvLink(`api/${name}.csv?${parts.query({ ...filters, limit: MOST_ROWS })}`);

    const posts = h(
      "section.card.posts",
      parts.cardHead("Posts", "By forwards still to come before they are 48 h old", csv("posts")),
      list(board.posts, (post) => postRow(post, status.clock), [
        status.events ? "No post is rising" : "No forecasts yet",
        `A post appears here once it has ${status.min_forwards} forwards and is ${format.duration(status.first_refit_s)} old, or sooner if it breaks out.`,
      ]),
      more(board.posts),
    );
    const topics = h(
      "section.card.topics",
      parts.cardHead("Topics", "By expected rise over their usual level", csv("topics")),
      list(board.topics, topicRow, [
        "No topics yet",
        "Tags and volume series appear here once they have enough history to forecast.",
      ]),
      more(board.topics),
    );
    const facts = [
      status.clock && format.plural(status.live_posts, "live post"),
      `${format.plural(board.alerts_under_way, "alert")} under way`,
      status.clock && `as of ${format.moment(status.clock)}`,
    ];
    show(summary, status.events ? facts.filter(Boolean).join(" · ") : "Nothing has been read yet");
    show(
      underWay,
      !filtered &&
        board.alerts.map((alert) => parts.alertItem({ ...alert, drivers: [] }, status.clock)),
    );
    show(columns, status.events && !status.clock ? topics : [posts, topics]);
  }

  return {
    element: h(
      "div.stack",
      h("div.page-head", h("div", h("h1", "Rising now"), summary), controls),
      underWay,
      columns,
    ),
    url: () => `api/board?${parts.query({ ...filters, limit })}`,
    update,
  };
}

function postRow(post, clock) {
  const points = ({ ages_h, count }) =>
    ages_h.map((age, index) => [Math.sqrt(age / 48), count[index]]);
  return h(
    "li.row",
    h(
      "div.subject",
      h("a.title", { href: parts.postPage(post.post_id), dir: "auto" }, parts.postTitle(post)),
      h(
        "div.meta",
        parts.badge("Breakout", post.alert),
        post.author && h("bdi.author", post.author),
        h("span", format.ago(post.posted_at, clock)),
        post.partial_history &&
          h("span", { title: "Some of its forwards may be missing" }, "partial history"),
        parts.originalLink(post.url),
      ),
    ),
    sparkline(points(post.seen), points(post.expected)),
    h("div.figure", h("span", format.count(post.forwards)), h("span.hint", "so far")),
    h(
      "div.figure.growth",
      h("strong", post.expected_growth === null ? "–" : format.signed(post.expected_growth)),
      h("span.hint", "expected"),
    ),
  );
}

/** Of each `size` bins, since narrow ones are too noisy for a sparkline. */
function means(counts, size) {
  return Array.from({ length: Math.ceil(counts.length / size) }, (_, group) => {
    const known = counts.slice(group * size, (group + 1) * size).filter((count) => count !== null);
    return known.length ? known.reduce((sum, count) => sum + count) / known.length : null;
  });
}

function topicRow(topic) {
  const size = Math.ceil(topic.window_s / topic.bin_s / 4);
  const [seen, expected] = [
    means(topic.seen.toReversed(), size).reverse(),
    means(topic.expected, size),
  ];
  const steps = Math.max(seen.length + expected.length - 1, 1);
  const points = (counts, first) => counts.map((count, index) => [(first + index) / steps, count]);
  return h(
    "li.row",
    h(
      "div.subject",
      h("a.title", { href: parts.seriesPage(topic.series_id), dir: "auto" }, topic.series_id),
      h(
        "div.meta",
        parts.badge("Spike", topic.alert),
        topic.usual !== null && h("span", `usually ${format.rate(topic.usual)}`),
      ),
    ),
    sparkline(points(seen, 0), points(expected, seen.length)),
    h(
      "div.figure.growth",
      h("strong", topic.next === null ? "–" : format.signed(topic.expected_growth)),
      h("span.hint", `next ${format.period(topic.window_s)}`),
    ),
  );
}
