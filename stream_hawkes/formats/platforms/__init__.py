"""One module for each `--format`, with two steps.

`parse` turns one JSON message into an item for each row, a list of them, or the reason for which
it is skipped. `as_events` makes the columns of a batch of items, and notes those that it refuses.
Python's steps are dearer than the JSON, so `parse` does only what cannot wait for the columns.

Everywhere a quote is a forward of the quoted post and also a post of its own, and a reply is a
post. A forward carries the original's tags, author, text and link where the message has them.
"""
