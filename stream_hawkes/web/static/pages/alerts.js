import { h, show } from "../dom.js";
import * as parts from "../parts.js";

const KINDS = { "": "All", spike: "Spikes", breakout: "Breakouts" };

export function alertsPage({ params, refresh }) {
  let kind = params.get("kind") ?? "";
  const body = h("div.stack");
  const kinds = parts.choice("Kind", KINDS, kind, (chosen) =>
    refresh(parts.query({ kind: (kind = chosen) })),
  );
  const heading = h(
    "div",
    h("h1", "Alerts"),
    h("p.hint", "One entry for each episode, with the latest first"),
  );

  function update({ alerts }, status) {
    const section = (title, underWay, nothing, action) => {
      const items = alerts.filter((alert) => alert.under_way === underWay);
      const feed = h(
        "ul.feed",
        items.map((alert) => parts.alertItem(alert, status.clock)),
      );
      return h(
        "section.card",
        parts.cardHead(title, null, action),
        items.length ? feed : parts.empty(...nothing),
      );
    };
    show(
      body,
      section(
        "Under way",
        true,
        [
          "All quiet",
          "An alert is raised when a topic runs far above its rhythm, or a post is far ahead of what is normal.",
        ],
        parts.csvLink(`api/alerts.csv?${parts.query({ kind, limit: 200 })}`),
      ),
      section("Ended", false, ["None yet", "Episodes move here when they are over."]),
    );
  }

  return {
    element: h("div.stack.narrow", h("div.page-head", heading, h("div.controls", kinds)), body),
    url: () => `api/alerts?${parts.query({ kind, limit: 100 })}`,
    update,
  };
}
