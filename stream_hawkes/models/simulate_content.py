"""Ids, authors, tags and text for simulated posts."""

from itertools import product

import numpy as np

from stream_hawkes.events import FORWARD, POST, Details, Events

# fmt: off
_SUBJECTS = (
    "football", "weather", "music", "transit", "science", "cinema", "markets", "recipes", "gaming",
    "housing", "space", "books", "cycling", "energy", "travel", "health", "design", "wildlife",
    "schools", "chess", "地铁", "美食", "museums", "gardening", "robots",
)
# fmt: on
_SUFFIXES = ("", "news", "live", "today", "talk", "fans", "week", "tips")
_OPENINGS = (
    "A short thread on {}",
    "New figures on {} are out",
    "Nobody saw this coming in {}",
    "Five charts that explain {}",
    "An unpopular opinion about {}",
    "What changed in {} this week",
    "A question for people who follow {}",
)
_ENDINGS = (".", ". Worth two minutes.", ", with sources.", ". More soon.", ". 值得一看。")

AUTHORS = 5000
TAGS = len(_SUBJECTS) * len(_SUFFIXES)


class Content:
    """Turns numbered rows into events. A topic is a post's tags and the texts that it may have."""

    def __init__(self, seed: int, start: float) -> None:
        # Runs with another seed or start share no ids, so they can feed one deployment.
        random = np.random.default_rng([seed, abs(round(start * 1000))])
        self._first_post_id, self._next_event_id = random.integers(10**18, 9 * 10**18, 2).tolist()
        self._authors = [f"user{number:04}" for number in range(AUTHORS)]
        self._tags: list[tuple[str, ...] | None] = [None]
        self._texts = [[text for subject in _SUBJECTS for text in _texts_on(subject, ())]]
        for suffix, subject in product(_SUFFIXES, _SUBJECTS):
            tags = (subject + suffix, subject) if suffix == "live" else (subject + suffix,)
            self._tags.append(tags)
            self._texts.append(_texts_on(subject, tags))

    def planted_topic(self, tag: str | None, text: str | None) -> int:
        tags = (tag,) if tag else ()
        self._tags.append(tags or None)
        self._texts.append([text] if text else _texts_on(tag or _SUBJECTS[0], tags))
        return len(self._tags) - 1

    def events(self, rows: np.ndarray) -> Events:
        size, is_post = len(rows), rows["is_post"]
        numbers, number_of_row = np.unique(rows["post"], return_inverse=True)
        post_ids = np.array(list(map(str, (numbers + self._first_post_id).tolist())), object)
        first_id, self._next_event_id = self._next_event_id, self._next_event_id + size
        events = Events.of(
            size,
            kind=np.where(is_post, POST, FORWARD),
            key=post_ids[number_of_row],
            time=rows["time"],
            posted_at=rows["posted_at"],
            event_id=list(map(str, range(first_id, self._next_event_id))),
            followers=rows["followers"],
            tags=np.fromiter(self._tags, object, len(self._tags))[rows["topic"]],
            source="simulated",
        )
        events.event_id[is_post] = None
        authors, texts = self._authors, self._texts
        details = (
            Details(authors[author], texts[topic][number % len(texts[topic])])
            for number, author, topic in rows[["post", "author", "topic"]][is_post].tolist()
        )
        events.details[is_post] = np.fromiter(details, object)
        return events


def _texts_on(subject: str, tags: tuple[str, ...]) -> list[str]:
    hashtags = "".join(f" #{tag}" for tag in tags)
    return [
        opening.format(subject) + ending + hashtags
        for ending, opening in product(_ENDINGS, _OPENINGS)
    ]
