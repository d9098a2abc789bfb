// Pieces that several pages share.

import { h } from "./dom.js";
import * as format from "./format.js";

export const query = (values) =>
  new URLSearchParams(Object.entries(values).filter(([, value]) => value));
export const postPage = (id) => `#/post?${query({ id })}`;
export const seriesPage = (id) => `#/series?${query({ id })}`;

export const csvLink = (href, label = "Export CSV") => h("a.export", { href, download: "" }, label);

export const cardHead = (title, hint, action) =>
  h("header.card-head", h("h2", title), action, hint && h("p.hint", hint));

export const empty = (title, explanation) =>
  h("div.empty", h("strong", title), h("p", explanation));

export const tile = (label, value, detail) =>
  h("div.card.tile", h("span.label", label), h("strong", value), h("span.hint", detail));

export function table(headings, rows) {
  const head = h(
    "thead",
    h(
      "tr",
      headings.map((heading) => h("th", { scope: "col" }, heading)),
    ),
  );
  const body = h(
    "tbody",
    rows.map((cells) =>
      h(
        "tr",
        cells.map((cell) => h("td", cell)),
      ),
    ),
  );
  return h("div.scrolls", { tabindex: 0 }, h("table", head, body));
}

/** Radio buttons that look like one control. `options` maps values to labels. */
export function choice(name, options, chosen, onChange) {
  const option = ([value, label]) =>
    h(
      "label",
      h("input", {
        type: "radio",
        name,
        value,
        checked: value === chosen && "",
        change: () => onChange(value),
      }),
      h("span", label),
    );
  return h(
    "div.choice",
    { role: "radiogroup", "aria-label": name },
    Object.entries(options).map(option),
  );
}

export const badge = (kind, severity) =>
  severity && h(`span.badge.${severity}`, { title: `Severity: ${severity}` }, kind);

export const postTitle = (post) =>
  post.text?.trim() || `Post ${post.post_id}${post.live === false ? " (finished or deleted)" : ""}`;

/** The server passes on only http(s) links. */
export const originalLink = (url) =>
  url &&
  h(
    "a.original",
    { href: url, target: "_blank", rel: "noopener noreferrer nofollow" },
    "Original ↗",
  );

export function alertItem(alert, clock) {
  const spike = alert.kind === "spike";
  const state = alert.under_way ? alert.severity : "ended";
  const title = spike ? alert.series_id : postTitle(alert);
  const href = spike ? seriesPage(alert.series_id) : alert.live && postPage(alert.post_id);
  const driver = (post) =>
    h(
      "li",
      h(
        post.live ? "a" : "span",
        { href: post.live && postPage(post.post_id), dir: "auto" },
        postTitle(post),
      ),
      h("span.hint", format.signed(post.count)),
    );
  return h(
    `li.alert.${state}`,
    h(
      "div.meta",
      badge(spike ? "Spike" : "Breakout", state),
      h("span", alert.under_way ? `${alert.severity}, under way` : "ended"),
      h(
        "span",
        { title: format.moment(alert.started_at) },
        `began ${format.ago(alert.started_at, clock)}`,
      ),
    ),
    h(href ? "a.title" : "span.title", { href, dir: "auto" }, title),
    h("p.why", `${format.at(alert.time, clock)}: ${alert.why}`),
    alert.drivers.length > 0 &&
      h("ul.drivers", { "aria-label": "Posts that drive it" }, alert.drivers.map(driver)),
  );
}

export const alertsCard = (alerts, clock, explanation) =>
  h(
    "section.card",
    cardHead("Alerts"),
    alerts.length
      ? h(
          "ul.feed.own",
          alerts.map((alert) => alertItem(alert, clock)),
        )
      : empty("No alerts", explanation),
  );
