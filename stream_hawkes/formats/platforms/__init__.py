"""One module for each `--format`.

Its `parse` turns one JSON message into `Rows`. Its `set_times` then reads the times of a whole
batch of rows into their Events, and notes the rows that it refuses.

Everywhere a quote is a forward of the quoted post and also a post of its own, and a reply is a
post. A forward carries the original's tags, author, text and link where the message has them.
"""
